import FerryHome
import Nearby
import NearbyPlatform

/// A running Ferry: what every command that meets other devices works with. It costs nothing until used.
package final class Service: Sendable {
  /// What the service's parts share.
  struct Parts: Sendable {
    let home: Home
    let node: Node
    let prompter: (any Prompter)?
    let feed: EventFeed
    /// Runs what lasts as long as the service.
    let jobs: TaskQueue
    let transfers: TransferRegistry
    let directory: PeerDirectory
    let presence: Presence
    let notifier: DesktopNotifier
    /// Nil until this command can be reached by others.
    let controlSocket: Watched<ControlSocket?> = Watched(nil)
    /// `ferry pair` takes requests up itself, one at a time.
    let isPairingCommand: Watched<Bool> = Watched(false)

    /// How long a user waits for a device. Even `--timeout 0` leaves time for one attempt.
    var patience: Duration { max(home.settings.timeout, KitLimits.shortestPatience) }

    func report(_ event: Event) { feed.report(event) }
  }

  private static let serviceType: String = "ferry"

  package let courier: Courier
  let parts: Parts
  let desk: PairingRequests
  let duties: Watched<[any ServiceRole]> = Watched([])

  private init(_ parts: Parts) {
    self.parts = parts
    courier = Courier(parts)
    desk = PairingRequests(parts)
  }

  /// Runs `body` with a service. Cancelling the task stops it and leaves its transfers resumable.
  ///
  /// `report` is called on any thread. `prompter` is nil when there is nobody to ask.
  package static func run<Result>(
    _ home: Home, routes: [any Transport] = [], prompter: (any Prompter)? = nil,
    report: @escaping @Sendable (Event) -> Void, _ body: (Service) async throws -> Result
  ) async throws -> Result {
    let settings: Settings = home.settings
    let configuration: Node.Configuration = Node.Configuration(
      service: try ServiceType(serviceType), name: settings.name, identity: home.identity,
      interfaces: settings.interfaces)
    return try await Node.run(configuration) { node in
      let feed: EventFeed = EventFeed(report)
      let jobs: TaskQueue = TaskQueue()
      let service: Service = Service(
        Parts(
          home: home, node: node, prompter: prompter, feed: feed, jobs: jobs,
          transfers: TransferRegistry(store: home.store, report: feed.report),
          directory: PeerDirectory(
            node: node, store: home.store, routes: routes, jobs: jobs, report: feed.report),
          presence: Presence(node: node, isHidden: settings.hidden, report: feed.report),
          notifier: DesktopNotifier(isEnabled: settings.notify)))
      defer { service.parts.controlSocket.value?.remove() }
      return try await jobs.stopping { try await body(service) }
    }
  }

  package var home: Home { parts.home }
  package var node: Node { parts.node }
  package var routes: [any Transport] { parts.directory.routes }
  /// Whether the user lets this device be seen: now, and after each change.
  package var visibility: AsyncStream<Bool> { parts.presence.visibility }
  package var transfers: TransferRegistry { parts.transfers }

  package func report(_ event: Event) { parts.report(event) }

  /// Reports `ready`, then runs the duties until one returns or throws.
  package func serve(_ duties: [any ServiceRole]) async throws {
    self.duties.set(duties)
    await openControlSocket()
    report(.ready(status))
    if duties.contains(where: { $0 is any Backlog }) { parts.directory.browse(.native) }
    parts.jobs.add { try? await self.transfers.releaseMemoryWhenIdle() }
    parts.jobs.add(parts.notifier.run)
    try await withThrowingTaskGroup(of: Void.self) { group in
      for duty in duties { group.addTask { try await duty.run() } }
      defer { group.cancelAll() }
      try await group.next()
    }
    try Task.checkCancellation()
  }

  var status: ServiceStatus {
    var status: ServiceStatus = ServiceStatus(
      id: home.id.description, name: printable(home.settings.name), process: ThisProcess.id)
    status.port = node.port
    status.isVisible = status.port != nil && parts.presence.isVisible
    for duty in duties.value { duty.describe(in: &status) }
    return status
  }

  /// Lets other commands see and steer this one. Transfers work without that, so a failure is a warning.
  func openControlSocket() async {
    guard parts.controlSocket.value == nil else { return }
    do {
      let socket: ControlSocket = try await onBlockingThreads { [home] in try ControlSocket(in: home) }
      parts.controlSocket.set(socket)
      parts.jobs.add { await ControlServer(service: self).serve(socket.listener) }
      parts.jobs.add(transfers.followDevices)
      // A change made before the socket existed was announced to nobody.
      try await home.store.reload()
    } catch {
      report(.warning("`ferry status` and the like cannot reach this command: \(error)"))
    }
  }
}
