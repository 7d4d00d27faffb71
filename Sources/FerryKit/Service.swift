import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// The root object of a command that uses the network. It creates the node, the transfer registry and the
/// other shared parts, and connects them to each other.
///
/// A command gets its instance from `Service.run`, and must not use the instance after that call returns.
/// Listening and discovery start only when a command asks for them.
package final class Service: Sendable {
  private static let serviceType: String = "ferry"

  package let home: Home
  package let node: Node
  package let events: EventFeed
  package let transfers: TransferRegistry
  package let directory: PeerDirectory
  package let presence: Presence
  let connections: Connections

  let prompter: (any Prompter)?
  let notifier: DesktopNotifier
  let pairingRequests: PairingRequests
  package let wifiConsent: WiFiConsent
  /// The roles that were passed to `serve`. The list is empty in a command that only sends or pairs.
  let roles = Watched<[any ServiceRole]>([])
  /// The background tasks, which are cancelled when the service stops.
  let tasks = TaskQueue()
  let sendOptions: Locked<SendOptions>
  private let couriers = Locked<[QueueKey: Courier]>([:])
  /// The socket through which other commands reach this command, or nil until `openControlSocket` has
  /// succeeded.
  let controlSocket = Watched<ControlSocket?>(nil)

  private init(
    _ presence: Presence, node: Node, transports: [any Transport], prompter: (any Prompter)?,
    events: EventFeed
  ) {
    home = presence.home
    self.presence = presence
    self.node = node
    self.events = events
    self.prompter = prompter.map { AnnouncingPrompter(base: $0, events: events) }
    let sleepInhibitor = SleepInhibitor(tasks: tasks)
    transfers = TransferRegistry(home) { event in
      events.report(event)
      sleepInhibitor.note(event)
    }
    directory = PeerDirectory(
      node: node, others: transports, presence: presence, tasks: tasks, report: events.report)
    connections = Connections(directory: directory, report: events.report)
    notifier = DesktopNotifier(isEnabled: home.settings.notify)
    pairingRequests = PairingRequests(
      home: home, prompter: self.prompter, notifier: notifier, report: events.report)
    wifiConsent = WiFiConsent(home: home, prompter: prompter, notifier: notifier, report: events.report)
    sendOptions = Locked(SendOptions(home.settings))
  }

  /// Creates a service, runs `body` with it, and stops it. Cancelling the task leaves the service's transfers
  /// resumable.
  ///
  /// `report` receives the events in order and in batches, on a thread that may block. It has received every
  /// event by the time this call returns. `prompter` is nil when there is no user to ask.
  package static func run<Result>(
    _ home: Home, transports: [any Transport] = [], media: [any Medium] = [], prompter: (any Prompter)? = nil,
    report: @escaping @Sendable ([Event]) -> Void, _ body: (Service) async throws -> Result
  ) async throws -> Result {
    let presence = Presence(home) { prompter?.isAttended == true }
    let events = EventFeed()
    let configuration: Node.Configuration = try configuration(
      for: home, presence: presence, media: media, report: events.report)
    return try await events.own.reading(with: report) {
      try await Node.run(configuration) { node in
        let service = Service(
          presence, node: node, transports: transports, prompter: prompter, events: events)
        defer { service.controlSocket.value?.remove() }
        service.transfers.parts.withLock { $0.dispatch = { service.dispatch($0, $1) } }
        service.tasks.add(service.transfers.run)
        let outcome: Swift.Result<Result, any Error>
        do {
          outcome = .success(try await body(service))
        } catch {
          outcome = .failure(error)
        }
        await service.stop()
        return try outcome.get()
      }
    }
  }

  private static func configuration(
    for home: Home, presence: Presence, media: [any Medium], report: @escaping @Sendable (Event) -> Void
  ) throws
    -> Node.Configuration
  {
    var configuration: Node.Configuration = home.nodeConfiguration(
      service: try ServiceType(serviceType), presence: presence, media: media)
    let alreadyWarned = Locked<Set<DeviceID>>([])
    configuration.onOutdatedPeer = { peer in
      let device: Device = home.store.device(peer)
      guard device.isTrusted, alreadyWarned.withLock({ $0.insert(device.id).inserted }) else { return }
      report(
        .warning(
          "\(device.label) has a Ferry that is too old to talk to. Upgrade it; its items wait until then."))
    }
    configuration.onMediumFailure = { medium, error in
      report(.warning("cannot take connections by \(medium.name): \(error)"))
    }
    return configuration
  }

  private func stop() async {
    await tasks.stop()
    await transfers.close()
    couriers.withLock { $0 = [:] }
    let formerRoles: [any ServiceRole] = roles.update { exchange(&$0, with: []) }
    if !formerRoles.isEmpty { await home.store.checkpoint() }
  }

  /// Passes a queue's demand for a connection to the queue's courier, which is started on first use.
  private func dispatch(_ queue: QueueKey, _ demand: DeviceQueue.Demand) {
    couriers.withLock { couriers in
      if couriers[queue] == nil {
        let courier = Courier(for: queue, in: self)
        couriers[queue] = courier
        tasks.add(courier.run)
      }
      couriers[queue]?.demand.set(demand)
    }
  }

  // MARK: Serving

  package func report(_ event: Event) { events.report(event) }

  /// Restores the roles' records, reports `ready`, and then runs the roles until any of them returns or
  /// throws.
  package func serve(_ roles: [any ServiceRole]) async throws {
    self.roles.set(roles)
    if node.port != nil { await presence.prepare() }
    // The lock is held until the socket answers. Before that, a steering command would assume that no running
    // command owns these records.
    try await transfers.records.locks.takingTurns {
      for role in roles { try await role.restore() }
      await openControlSocket()
    }
    report(.ready(status))
    await loadUnacknowledgedCancels()
    if roles.outbox != nil { directory.browseInBackground() }
    tasks.add { try? await self.transfers.releaseMemoryWhenIdle() }
    tasks.add(notifier.run)
    try await withThrowingTaskGroup(of: Void.self) { group in
      for role in roles { group.addTask { try await role.run() } }
      defer { group.cancelAll() }
      try await group.next()
    }
    try Task.checkCancellation()
  }

  /// Reloads what other commands may have stored: the known devices, the visibility, and queued or cancelled
  /// sends.
  func reload() async throws {
    try await home.store.reload()
    try await home.visibility.reload()
    transfers.update { $0.adopt(home.store.devices) }
    await roles.value.outbox?.openOutbox()?.reload()
    if !roles.value.isEmpty { await loadUnacknowledgedCancels() }
    await transfers.flush()
  }

  /// Loads the cancels that ended `ferry send` commands could not deliver, so that this service delivers
  /// them.
  private func loadUnacknowledgedCancels() async {
    try? await transfers.load(.unacknowledgedCancels) { [locks = transfers.records.locks] in
      $0.isCancelUnacknowledged && $0.item == nil && !locks.isClaimed($0.id)
    }
  }

  /// Applies the reloaded settings that belong to no role, and stores all the new settings in the home.
  func adopt(_ settings: Settings) async {
    let old: Settings = home.settings
    home.adopt(settings)
    notifier.setEnabled(settings.notify)
    if settings.hidden != old.hidden { presence.setHidden(settings.hidden) }
    guard settings.name != old.name else { return }
    for transport in directory.transports { await transport.rename(to: settings.name) }
    presence.noteRenaming()
  }

  // MARK: Parts that are made when they are needed

  package var resolver: Resolver { Resolver(store: home.store, directory: directory) }
  package var knownDevices: KnownDevices { KnownDevices(home: home, resolver: resolver) }
  package var survey: DeviceSurvey { DeviceSurvey(store: home.store, directory: directory, tasks: tasks) }

  var router: InvitationRouter {
    InvitationRouter(
      home: home, node: node, presence: presence, directory: directory, pairingRequests: pairingRequests,
      transfers: transfers, hotspotParts: hotspotParts)
  }

  /// How long a command that a user waits for tries to reach a device. Even `--timeout 0` leaves time for one
  /// try.
  var patience: Duration { max(home.settings.timeout, KitLimits.shortestPatience) }

  var status: ServiceStatus {
    var status = ServiceStatus(
      id: home.id.description, name: printable(home.settings.name), process: ThisProcess.id)
    status.port = node.port
    status.visibility = status.port == nil ? nil : presence.report
    status.isVisible = status.visibility?.level == .everyone
    for role in roles.value { role.describe(in: &status) }
    return status
  }

  /// Opens the control socket, so that other commands can list and steer this command's transfers. Transfers
  /// work without the socket, so a failure is only a warning.
  func openControlSocket() async {
    guard controlSocket.value == nil else { return }
    do {
      let socket: ControlSocket = try await onBlockingThreads { [home] in try ControlSocket(in: home) }
      controlSocket.set(socket)
      tasks.add { await ControlServer(service: self).serve(socket.listener) }
      // Other commands could not notify this command of changes before the socket existed.
      try await home.store.reload()
      try await home.visibility.reload()
    } catch {
      report(.warning("`ferry status` and the like cannot reach this command: \(error)"))
    }
  }
}
