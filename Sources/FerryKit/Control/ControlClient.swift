import FerryHome
import NearbyPlatform
import NearbyResources

/// Sees and steers every running command of one home.
package struct ControlClient: Sendable {
  typealias Answer = (endpoint: ControlEndpoint, replies: [ControlReply])
  private typealias Part = (endpoint: ControlEndpoint, report: StatusReport)

  /// A stopped process finds the message when it goes on, so there is no need to wait for it.
  private static let announcementTime: Duration = .seconds(2)
  /// For every row of a queue of any length, or to close and open its outbox.
  static let listingTime: Duration = .seconds(300)

  let home: Home

  package init(_ home: Home) { self.home = home }

  /// The running commands.
  package func services() async throws -> [ServiceStatus] { try await parts().flatMap(\.report.services) }

  /// What the running commands have in hand, and what is stored of the rest.
  package func status(listingAll: Bool = false, warn: @escaping @Sendable (String) -> Void = { _ in })
    async throws -> StatusReport
  {
    var report = StatusReport(joining: try await parts(listingAll: listingAll).map(\.report))
    var stored = StoredQueue(home, isReadOnly: true, warn: warn)
    do { try await stored.load(beside: report.services) } catch {
      warn("the stored queue cannot be read: \(error)")
    }
    stored.describe(in: &report, limit: listingAll ? .max : KitLimits.listedBacklog)
    return report
  }

  /// Passes on the whole list of a waiting offer, given by ID or name, a page at a time.
  package func entries(of transfer: String, _ page: ([OfferedEntry]) -> Void) async throws {
    let offers = CandidateList(
      in: StatusReport(joining: try await parts().map(\.report)), for: .accept)
    guard let id = try offers.choose(transfer).first?.id else { throw offers.complaint(about: transfer) }
    var isWhole: Bool = false
    for endpoint in try await ControlEndpoint.all(in: home) where !isWhole {
      try await endpoint.converse(.entries(transfer: id)) { reply, _ in
        if case .entries(let entries) = reply { page(entries) } else { isWhole = true }
      }
    }
    guard isWhole else { throw FerryError(.failed, "the offer is no longer waiting.") }
  }

  /// Returns the names of what it acted on, which for a whole queue may be none. No names mean the only candidate.
  ///
  /// `missed` is told of the words that meant nothing, if some other did.
  @discardableResult
  package func steer(
    _ action: SteeringAction, _ selection: QueueSelection, missed: (FerryError) -> Void = { _ in }
  )
    async throws -> [String]
  {
    var misses: [FerryError] = []
    let steered: [Steered] = try await QueueLocks(in: home.settings.state).takingTurns {
      var parts: [Part] = try await parts()
      if parts.isEmpty, action == .accept || action == .decline { throw Self.nothingRuns }
      if selection.isByName,
        parts.contains(where: { $0.report.backlogOmitted + $0.report.transfersOmitted > 0 })
      {
        parts = try await self.parts(listingAll: true)
      }
      var report = StatusReport(joining: parts.map(\.report))
      var stored = StoredQueue(home, isReadOnly: false) { _ in }
      try await stored.load(beside: report.services)
      stored.describe(in: &report, limit: .max)
      let client = SteeringClient(
        action: action, endpoints: parts.map(\.endpoint), stored: stored, report: report)
      let steered: [Steered] = try await client.steer(selection) { misses.append($0) }
      await stored.registry.close()
      return steered
    }
    if steered.isEmpty, let first = misses.first { throw first }
    misses.forEach(missed)
    await home.store.checkpoint()
    // A service tells the other device of a send that was dismissed here.
    if action == .cancel { await announceChange() }
    // One item may be on its way to several devices.
    var seen: Set<String> = []
    return steered.filter { !$0.isOutgoing || seen.insert($0.name).inserted }.map(\.name)
  }

  /// A known device, or else an unpaired one that has a queue.
  package func device(named text: String) async throws -> Device {
    if let known = try home.store.devices.one(matching: text) { return known }
    let report: StatusReport = try await status()
    let peers: [Device] = report.queues.map(\.peer) + (report.transfers + report.unfinishedSends).map(\.peer)
    let distinct: [Device] = Dictionary(grouping: peers, by: \.id).compactMap(\.value.first)
    return try distinct.one(matching: text) ?? home.store.find(text)
  }

  /// Has the receiving command pair with `device`, whether or not that has asked first.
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

  /// Has the service send to a device that the user has picked. Paths for a trusted one join its queue.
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

  private func receiver() async throws -> ControlEndpoint {
    guard let part = try await parts().first(where: { $1.services.contains { $0.inbox != nil } }) else {
      throw Self.nothingRuns
    }
    return part.0
  }

  /// Has each service read its configuration again. One that cannot use it keeps its settings, and this throws.
  package func reloadSettings() async throws -> ReloadReport {
    var whole: ReloadReport?
    for (endpoint, part) in try await parts()
    where part.services.contains(where: { $0.inbox ?? $0.outbox != nil }) {
      for case .reloaded(let report) in try await endpoint.ask(.reloadSettings, within: Self.listingTime) {
        whole = whole ?? ReloadReport()
        whole?.merge(report)
      }
    }
    guard let whole else { throw Self.nothingRuns }
    return whole
  }

  /// Returns once every running command has read the known devices and the queued sends anew.
  func announceChange() async { _ = try? await askAll(.reload, within: Self.announcementTime) }

  static var nothingRuns: FerryError {
    FerryError(.failed, "Ferry is not running with this home. Start it with `ferry run`.")
  }

  private func parts(listingAll: Bool = false) async throws -> [Part] {
    let limit: Duration = listingAll ? Self.listingTime : KitLimits.controlTime
    return try await askAll(.status(listingAll: listingAll), within: limit).compactMap { endpoint, replies in
      guard case .status(var report)? = replies.first else { return nil }
      for case .backlog(let page) in replies { report.backlog += page }
      return (endpoint, report)
    }
  }

  /// One command that does not answer, say after Ctrl-Z, is an error only if no other does.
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
        do { answers += [try result.get()].filter { !$0.replies.isEmpty } } catch { failure = error }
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
      queues += part.queues
      // Every command has the home's pauses.
      isPaused = part.isPaused
      pausedDevices = part.pausedDevices
      exemptDevices = part.exemptDevices
    }
    services.sort { $0.process < $1.process }
    queues.sort { ($0.peer.label, $0.direction.rawValue) < ($1.peer.label, $1.direction.rawValue) }
  }
}
