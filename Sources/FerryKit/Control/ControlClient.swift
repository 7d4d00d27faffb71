import FerryHome
import NearbyPlatform
import NearbyResources

/// Queries and steers the running commands of one home through their control sockets. The command line and
/// the window use it. It keeps no connection, so each call finds the commands that are running at that
/// moment.
package struct ControlClient: Sendable {
  /// One command's replies to a request.
  typealias Answer = (endpoint: ControlEndpoint, replies: [ControlReply])
  /// One command's own status report.
  private typealias CommandStatus = (endpoint: ControlEndpoint, report: StatusReport)

  /// How long to wait for commands to confirm a change. It is short because a suspended process reads the
  /// message anyway when it continues.
  private static let announcementTime: Duration = .seconds(2)
  /// The timeout for slow requests, such as listing a queue of any length or reopening the outbox.
  static let listingTime: Duration = .seconds(300)

  let home: Home

  package init(_ home: Home) { self.home = home }

  /// Returns the status of each running command.
  package func services() async throws -> [ServiceStatus] { try await statuses().flatMap(\.report.services) }

  /// Returns the transfers of all running commands, together with the stored transfers that no command has
  /// loaded. Long lists are truncated unless `listingAll` is true.
  package func status(listingAll: Bool = false, warn: @escaping @Sendable (String) -> Void = { _ in })
    async throws -> StatusReport
  {
    var report = StatusReport(joining: try await statuses(listingAll: listingAll).map(\.report))
    var stored = StoredQueue(home, isReadOnly: true, warn: warn)
    do {
      try await stored.load(beside: report.services)
    } catch {
      warn("the stored queue cannot be read: \(error)")
    }
    stored.describe(in: &report, limit: listingAll ? .max : KitLimits.listedBacklog)
    return report
  }

  /// Passes all entries of a waiting offer to `page`, in batches. `transfer` is the offer's ID or name.
  package func entries(of transfer: String, _ page: ([OfferedEntry]) -> Void) async throws {
    let offers = CandidateList(
      in: StatusReport(joining: try await statuses().map(\.report)), for: .accept)
    guard let id = try offers.choose(transfer).first?.id else { throw offers.complaint(about: transfer) }
    var isWhole: Bool = false
    for endpoint in try await ControlEndpoint.all(in: home) where !isWhole {
      try await endpoint.perform(.entries(transfer: id)) { reply, _ in
        if case .entries(let entries) = reply { page(entries) } else { isWhole = true }
      }
    }
    guard isWhole else { throw FerryError(.failed, "the offer is no longer waiting.") }
  }

  /// Applies `action` to the selected transfers, in the running commands and in the stored queue. A
  /// `selection` without operands means the only transfer that `action` applies to. Returns the names of the
  /// affected items; that list may be empty when a whole queue is steered.
  ///
  /// The error for an operand that matches nothing is passed to `missed` if another operand matched, and is
  /// thrown otherwise.
  @discardableResult
  package func steer(
    _ action: SteeringAction, _ selection: QueueSelection, missed: (FerryError) -> Void = { _ in }
  )
    async throws -> [String]
  {
    var misses: [FerryError] = []
    let steered: [SteeredTransfer] = try await QueueLocks(in: home.settings.state).takingTurns {
      var statuses: [CommandStatus] = try await statuses()
      if statuses.isEmpty, action == .accept || action == .decline { throw Self.nothingRuns }
      if selection.isByName,
        statuses.contains(where: { $0.report.backlogOmitted + $0.report.transfersOmitted > 0 })
      {
        statuses = try await self.statuses(listingAll: true)
      }
      var report = StatusReport(joining: statuses.map(\.report))
      var stored = StoredQueue(home, isReadOnly: false) { _ in }
      try await stored.load(beside: report.services)
      stored.describe(in: &report, limit: .max)
      let client = SteeringClient(
        action: action, endpoints: statuses.map(\.endpoint), stored: stored, report: report)
      let steered: [SteeredTransfer] = try await client.steer(selection) { misses.append($0) }
      await stored.registry.close()
      return steered
    }
    if steered.isEmpty, let first = misses.first { throw first }
    misses.forEach(missed)
    await home.store.checkpoint()
    // A running service must deliver the cancel of a stored send to the other device.
    if action == .cancel { await announceChange() }
    // An item that goes to several devices has several transfers, but is listed once.
    var seen: Set<String> = []
    return steered.filter { !$0.isOutgoing || seen.insert($0.name).inserted }.map(\.name)
  }

  /// Returns the known device that `text` names, or else a stranger of that name that has a queue or a
  /// transfer.
  package func device(named text: String) async throws -> Device {
    if let known = try home.store.devices.one(matching: text) { return known }
    let report: StatusReport = try await status()
    let peers: [Device] = report.queues.map(\.peer) + (report.transfers + report.unfinishedSends).map(\.peer)
    let distinct: [Device] = Dictionary(grouping: peers, by: \.id).compactMap(\.value.first)
    return try distinct.one(matching: text) ?? home.store.find(text)
  }

  /// Pairs with `device` through the running command that receives. A waiting request from `device` is
  /// answered if there is one; otherwise a new request is sent.
  package func pair(with device: Device, confirm: @escaping @Sendable (_ code: String) async -> Bool)
    async throws -> Device
  {
    let endpoint: ControlEndpoint = try await receiver()
    var request: ControlRequest = .pair(device: device)
    if let waiting = try await endpoint.pairingRequests().first(where: { $0.device.id == device.id }) {
      request = .attendPairing(request: waiting.id)
    }
    let paired: Device = try await endpoint.compareCode(request, confirm: confirm)
    try await home.store.reload()
    return paired
  }

  /// Hands paths or a text to the running service, to be sent to a device that the user has picked. Paths for
  /// a trusted device are added to the stored queue instead.
  package func send(_ handover: Handover, to device: Device, warn: @escaping @Sendable (String) -> Void)
    async throws
  {
    try await home.store.reload()
    let destination = Destination(picked: device, in: home.store)
    if case .paths(let paths) = handover, destination.device.isTrusted {
      let queue = QueuedSends(home: home) { if case .warning(let message) = $0 { warn(message) } }
      try await queue.add(
        paths, named: nil, options: FolderOptions(exclude: home.settings.outboxRules.exclude),
        to: [destination])
      return
    }
    let request: ControlRequest = .send(handover: handover, device: device)
    guard try ControlEndpoint.Line.encoded(request).count <= KitLimits.controlRequestBytes else {
      throw FerryError(.usage, "that is too much for one message. Send it as one file or folder.")
    }
    guard try await !receiver().ask(request, within: Self.listingTime).isEmpty else { throw Self.nothingRuns }
  }

  /// Returns the endpoint of the running command that receives, and throws if there is none.
  private func receiver() async throws -> ControlEndpoint {
    let receiving: CommandStatus? = try await statuses().first {
      $0.report.services.contains { $0.inbox != nil }
    }
    guard let receiving else { throw Self.nothingRuns }
    return receiving.endpoint
  }

  /// Makes each service read its configuration again, and returns what changed. If a service cannot apply the
  /// configuration, that service keeps its old settings and the call throws.
  package func reloadSettings() async throws -> ReloadReport {
    var whole: ReloadReport?
    for (endpoint, part) in try await statuses()
    where part.services.contains(where: { $0.inbox != nil || $0.outbox != nil }) {
      for case .reloaded(let report) in try await endpoint.ask(.reloadSettings, within: Self.listingTime) {
        whole = whole ?? ReloadReport()
        whole?.merge(report)
      }
    }
    guard let whole else { throw Self.nothingRuns }
    return whole
  }

  /// Makes every running command reload the known devices, the visibility and the queued sends. It waits up
  /// to `announcementTime` for them, and ignores failures.
  func announceChange() async { _ = try? await askAll(.reload, within: Self.announcementTime) }

  static var nothingRuns: FerryError {
    FerryError(.failed, "Ferry is not running with this home. Start it with `ferry run`.")
  }

  private func statuses(listingAll: Bool = false) async throws -> [CommandStatus] {
    let limit: Duration = listingAll ? Self.listingTime : KitLimits.controlTime
    return try await askAll(.status(listingAll: listingAll), within: limit).compactMap { endpoint, replies in
      guard case .status(var report)? = replies.first else { return nil }
      for case .backlog(let page) in replies { report.backlog += page }
      return (endpoint, report)
    }
  }

  /// Sends `request` to all running commands, and returns the answers of those that replied. A command that
  /// fails or times out, as after Ctrl-Z, causes an error only if no other command replied.
  func askAll(_ request: ControlRequest, within limit: Duration = KitLimits.controlTime) async throws
    -> [Answer]
  {
    try await withThrowingTaskGroup(of: Answer.self) { group in
      for endpoint in try await ControlEndpoint.all(in: home) {
        group.addTask { (endpoint, try await endpoint.ask(request, within: limit)) }
      }
      var answers: [Answer] = []
      var failure: (any Error)?
      while let result = await group.nextResult() {
        switch result {
        case .success(let answer): if !answer.replies.isEmpty { answers.append(answer) }
        case .failure(let error): failure = error
        }
      }
      if let failure, answers.isEmpty { throw failure }
      return answers
    }
  }
}

extension StatusReport {
  fileprivate init(joining parts: [StatusReport]) {
    self.init()
    for part in parts {
      services += part.services
      transfers += part.transfers
      transfersOmitted += part.transfersOmitted
      backlog += part.backlog
      backlogOmitted += part.backlogOmitted
      pairingRequests += part.pairingRequests
      hotspotRequests += part.hotspotRequests
      queues += part.queues
      // Pauses belong to the home, so every command reports the same values.
      isPaused = part.isPaused
      pausedDevices = part.pausedDevices
      exemptDevices = part.exemptDevices
    }
    services.sort { $0.process < $1.process }
    queues.sort { ($0.peer.label, $0.direction.rawValue) < ($1.peer.label, $1.direction.rawValue) }
  }
}
