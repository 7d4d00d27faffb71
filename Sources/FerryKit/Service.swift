import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// A running Ferry. It makes the parts, gives each what it uses, and costs nothing until one is used.
package final class Service: Sendable {
  private static let serviceType: String = "ferry"
  /// Most sends are over sooner, and are spared the cost of a control socket.
  private static let controlDelay: Duration = .milliseconds(150)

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
  let roles = Watched<[any ServiceRole]>([])
  /// Runs what lasts as long as the service.
  private let tasks = TaskQueue()
  let sendOptions: Locked<SendOptions>
  private let couriers = Locked<[QueueKey: Courier]>([:])
  /// Nil until this command can be reached by others.
  private let controlSocket = Watched<ControlSocket?>(nil)

  private init(
    _ presence: Presence, node: Node, transports: [any Transport], prompter: (any Prompter)?,
    events: EventFeed
  ) {
    home = presence.home
    self.presence = presence
    self.node = node
    self.events = events
    self.prompter = prompter.map { AnnouncingPrompter(base: $0, events: events) }
    transfers = TransferRegistry(home, report: events.report)
    directory = PeerDirectory(
      node: node, others: transports, presence: presence, tasks: tasks, report: events.report)
    connections = Connections(directory: directory, report: events.report)
    notifier = DesktopNotifier(isEnabled: home.settings.notify)
    pairingRequests = PairingRequests(
      home: home, prompter: self.prompter, notifier: notifier, report: events.report)
    sendOptions = Locked(SendOptions(home.settings))
  }

  /// Runs `body` with a service. Cancelling the task stops it and leaves its transfers resumable.
  ///
  /// `report` gets the events in order and in groups, on a thread that may block, and has had them all when this returns.
  /// `prompter` is nil when there is nobody to ask.
  package static func run<Result>(
    _ home: Home, transports: [any Transport] = [], prompter: (any Prompter)? = nil,
    report: @escaping @Sendable ([Event]) -> Void, _ body: (Service) async throws -> Result
  ) async throws -> Result {
    let presence = Presence(home) { prompter?.isAttended == true }
    let events = EventFeed()
    let configuration: Node.Configuration = try configuration(
      for: home, presence: presence, report: events.report)
    return try await events.own.reading(with: report) {
      try await Node.run(configuration) { node in
        let service = Service(
          presence, node: node, transports: transports, prompter: prompter, events: events)
        defer { service.controlSocket.value?.remove() }
        service.transfers.parts.withLock { $0.dispatch = { service.dispatch($0, $1) } }
        service.tasks.add(service.transfers.run)
        let outcome: Swift.Result<Result, any Error>
        do { outcome = .success(try await body(service)) } catch { outcome = .failure(error) }
        await service.stop()
        return try outcome.get()
      }
    }
  }

  private static func configuration(
    for home: Home, presence: Presence, report: @escaping @Sendable (Event) -> Void
  ) throws
    -> Node.Configuration
  {
    var configuration: Node.Configuration = home.nodeConfiguration(
      service: try ServiceType(serviceType), presence: presence)
    let named = Locked<Set<DeviceID>>([])
    configuration.onOutdatedPeer = { peer in
      let device: Device = home.store.device(peer)
      guard device.isTrusted, named.withLock({ $0.insert(device.id).inserted }) else { return }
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
    if !roles.update({ exchange(&$0, with: []) }).isEmpty { await home.store.checkpoint() }
  }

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

  // MARK: What commands do

  package func report(_ event: Event) { events.report(event) }

  /// Reports `ready`, then runs the roles until one returns or throws.
  package func serve(_ roles: [any ServiceRole]) async throws {
    self.roles.set(roles)
    if node.port != nil { await presence.prepare() }
    // Until the socket answers, a steering command would take these records for nobody's.
    try await transfers.records.locks.takingTurns {
      for role in roles { try await role.restore() }
      await openControlSocket()
    }
    report(.ready(status))
    await loadUntoldCancels()
    if roles.outbox != nil { directory.browse(.native) }
    tasks.add { try? await self.transfers.releaseMemoryWhenIdle() }
    tasks.add(notifier.run)
    try await withThrowingTaskGroup(of: Void.self) { group in
      for role in roles { group.addTask { try await role.run() } }
      defer { group.cancelAll() }
      try await group.next()
    }
    try Task.checkCancellation()
  }

  /// Sends to every peer at once, as `DirectSend` describes.
  package func send(_ payload: Payload, to peers: [PeerQuery]) async throws -> ExitStatus {
    tasks.add { [self] in
      guard (try? await Task.sleep(for: Self.controlDelay)) != nil, controlSocket.value == nil else { return }
      await openControlSocket()
      // A pause before the socket existed was said to nobody.
      try? await transfers.load(.sends(key: "")) { _ in false }
      transfers.update { table in
        for row in table.rows.values where table.pauses.wish(for: row.record.flow.device) == .pause {
          table.apply(.paused, to: row)
        }
      }
    }
    return try await DirectSend(service: self).send(
      payload.applying(home.settings), to: try home.store.devices.expandingGroups(in: peers))
  }

  /// Records the sends for whichever command watches the outbox, now or later. Returns what is not excluded,
  /// and the devices.
  package func queue(
    _ paths: [LocalPath], named name: String?, options: FolderOptions = FolderOptions(), to peers: [PeerQuery]
  ) async throws
    -> (paths: [LocalPath], devices: [Device])
  {
    var destinations: [Destination] = []
    for peer in try home.store.devices.expandingGroups(in: peers) {
      let found: Destination = try await resolver.resolve(peer, timeout: min(patience, KitLimits.lookUpTime))
      if !destinations.contains(where: { $0.device.id == found.device.id }) { destinations.append(found) }
    }
    let chosen: [LocalPath] = try await QueuedSends(home: home, report: events.report).add(
      paths, named: name, options: options, to: destinations)
    return (chosen, destinations.map(\.device))
  }

  /// Makes this device and another trust each other, once both users have confirmed one code.
  ///
  /// Without `query` it pairs with the device that `choose` returns or the first that asks.
  package func pair(with query: PeerQuery?, choosing choose: (@Sendable () async throws -> PeerQuery)? = nil)
    async throws -> Device
  {
    guard prompter != nil else {
      throw FerryError(
        .usage, "pairing needs a terminal to confirm the code. Without one, use `ferry trust`.")
    }
    pairingRequests.leaveToPairCommand()
    // If another command of this home is receiving, requests reach that one.
    let listens: Bool = try await !ControlClient(home).services().contains { $0.inbox != nil }
    if listens {
      try node.listen(preferring: home.settings.port)
      await presence.prepare()
      await openControlSocket()
      report(.ready(status))
      tasks.add { await self.router.run(receive: nil) }
    }
    guard let pairing = pairing() else { throw CancellationError() }
    return try await pairing.pair(with: query, choosing: choose)
  }

  /// Pairs for the user of another command, who compares the code through `confirm`.
  func pair(with device: Device, confirm: @escaping PairingConversation.Confirm) async throws -> Device {
    try await pairing(asking: RemotePrompter(confirm: confirm)).pair(
      with: Destination(picked: device, in: home.store))
  }

  /// Sends for the user of another command. A text waits for a trusted device as long as the service runs.
  func startSending(_ handover: Handover, to device: Device) async throws {
    let destination = Destination(picked: device, in: home.store)
    try destination.checkNotBlocked()
    guard destination.isVouchedFor else {
      throw FerryError(.refused, "\(destination.label) is not trusted. Pair with it first.")
    }
    try await directory.transport(for: device.id.kind).prepare()
    if case .text(let text) = handover, destination.device.isTrusted {
      let resource = try await Resource.text(text).scanned()
      tasks.add { _ = try? await AttendedSend(resource, to: destination, in: self, waitsForEver: true).run() }
    } else {
      try await handover.payload.checkSource()
      let peer = PeerQuery(picked: Sighting(device: device, addresses: []))
      tasks.add { _ = try? await self.send(handover.payload, to: [peer]) }
    }
  }

  /// Takes up what other commands have stored: the known devices, queued sends and dismissed ones.
  func reload() async throws {
    try await home.store.reload()
    try await home.visibility.reload()
    transfers.update { $0.adopt(home.store.devices) }
    await roles.value.outbox?.openOutbox()?.reload()
    if !roles.value.isEmpty { await loadUntoldCancels() }
    await transfers.flush()
  }

  /// Takes over the cancels of `ferry send` commands that have ended without telling their devices.
  private func loadUntoldCancels() async {
    try? await transfers.load(.sends(key: "")) { [locks = transfers.records.locks] in
      $0.isUntold && $0.item == nil && !locks.isClaimed($0.id)
    }
  }

  /// Takes up reloaded settings, as far as they are no role's.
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
      transfers: transfers)
  }

  func pairing() -> Pairing? { prompter.map(pairing(asking:)) }

  private func pairing(asking prompter: any Prompter) -> Pairing {
    Pairing(
      home: home, resolver: resolver, connections: connections, prompter: prompter, patience: patience,
      ownSocket: controlSocket.value?.name, report: events.report)
  }

  /// How long a user waits for a device. Even `--timeout 0` leaves time for one attempt.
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

  /// Lets other commands see and steer this one. Transfers work without that, so a failure is a warning.
  private func openControlSocket() async {
    guard controlSocket.value == nil else { return }
    do {
      let socket: ControlSocket = try await onBlockingThreads { [home] in try ControlSocket(in: home) }
      controlSocket.set(socket)
      tasks.add { await ControlServer(service: self).serve(socket.listener) }
      // A change made before the socket existed was announced to nobody.
      try await home.store.reload()
      try await home.visibility.reload()
    } catch {
      report(.warning("`ferry status` and the like cannot reach this command: \(error)"))
    }
  }
}

extension SendOptions {
  init(_ settings: Settings) {
    let compression: Compression =
      switch settings.compression {
      case .auto: .automatic
      case .off: .off
      case .zstd: .zstd
      case .deflate: .deflate
      }
    self.init(compression: compression, limit: settings.limit.map { RateLimit(bytesPerSecond: $0) })
    if settings.relay { relay = RelayGroup() }
  }
}

extension Node {
  /// Listens on `port`, or on any if that is taken.
  @discardableResult
  package func listen(preferring port: UInt16) throws -> UInt16 {
    do {
      return try listen(port: port)
    } catch let error as NearbyError where error.code == .portInUse {
      return try listen(port: 0)
    }
  }
}
