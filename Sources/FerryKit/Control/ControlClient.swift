import FerryHome
import NearbyPlatform

/// Sees and steers every running command of one home.
package struct ControlClient: Sendable {
  /// A stopped process finds the message when it goes on, so there is no need to wait for it.
  private static let announcementTime: Duration = .seconds(2)

  private let home: Home

  package init(_ home: Home) { self.home = home }

  /// With nothing running, it still lists what lies in the outbox and which sends can be resumed.
  package func status() async throws -> StatusReport {
    var report: StatusReport = StatusReport()
    for case .status(let part) in try await askAll(.status) {
      report.services += part.services
      report.transfers += part.transfers
      report.backlog += part.backlog
      report.backlogOmitted += part.backlogOmitted
      report.pairingRequests += part.pairingRequests
    }
    report.services.sort { $0.process < $1.process }
    if !report.services.contains(where: { $0.outbox != nil }) { report.list(await unwatchedOutbox()) }
    let running: [TransferStatus] = report.transfers
    report.unfinishedSends = try await home.store.unfinishedSends().filter { send in
      !running.contains { $0.direction == .outgoing && $0.name == send.name && $0.peer.id == send.peer.id }
    }
    return report
  }

  /// Passes on events until cancelled, or until the commands that are running now have all stopped.
  package func follow(_ report: @escaping @Sendable (Event) -> Void) async throws {
    try await withThrowingDiscardingTaskGroup { group in
      for endpoint in try await ControlEndpoint.all(in: home) {
        group.addTask {
          try await endpoint.converse(.follow) { reply, _ in
            if case .event(let event) = reply { report(event) }
          }
        }
      }
    }
  }

  /// Passes on the whole list of a waiting offer, given by ID or name, a page at a time.
  package func entries(of transfer: String, _ page: ([OfferedEntry]) -> Void) async throws {
    let id: String = try await status().choose(for: .accept, named: transfer)
    var isWhole: Bool = false
    for endpoint in try await ControlEndpoint.all(in: home) where !isWhole {
      try await endpoint.converse(.entries(transfer: id)) { reply, _ in
        if case .entries(let entries) = reply { page(entries) } else { isWhole = true }
      }
    }
    guard isWhole else { throw FerryError(.failed, "the offer is no longer waiting.") }
  }

  /// Returns the names of what it acted on, which for `.all` may be none.
  @discardableResult
  package func steer(_ steering: Steering, _ selection: Selection) async throws -> [String] {
    let report: StatusReport = try await status()
    guard !report.services.isEmpty else { throw Self.nothingRuns }
    let id: String? =
      switch selection {
      case .all: nil
      case .one(let text): try report.choose(for: steering, named: text)
      case .only: try report.choose(for: steering, named: nil)
      }
    let names: [String] = try await names(from: .steer(steering: steering, transfer: id))
    guard id == nil || !names.isEmpty else {
      throw FerryError(.failed, "that transfer has just ended or changed.")
    }
    return names
  }

  /// Lasts until the service stops.
  package func setVisible(_ isVisible: Bool) async throws {
    guard try await names(from: .visibility(isVisible: isVisible)).isEmpty else { return }
    throw FerryError(
      .failed,
      "nothing is receiving, so this device is not visible. Start `ferry run`, with --hidden to stay unseen.")
  }

  /// Returns once every running command has read the known devices anew.
  func announceDeviceChange() async { _ = try? await askAll(.reload, within: Self.announcementTime) }

  private static var nothingRuns: FerryError {
    FerryError(.failed, "Ferry is not running with this home. Start it with `ferry run`.")
  }

  private func names(from request: ControlRequest) async throws -> [String] {
    var all: [String] = []
    for case .done(let names) in try await askAll(request) { all += names }
    return all
  }

  /// One command that does not answer, say after Ctrl-Z, is an error only if no other does.
  private func askAll(_ request: ControlRequest, within limit: Duration = KitLimits.controlTime) async throws
    -> [ControlReply]
  {
    try await withThrowingTaskGroup(of: ControlReply?.self) { group in
      for endpoint in try await ControlEndpoint.all(in: home) {
        group.addTask { try await endpoint.ask(request, within: limit) }
      }
      var replies: [ControlReply] = []
      var failure: (any Error)?
      while let result = await group.nextResult() {
        do { replies += try result.get().map { [$0] } ?? [] } catch { failure = error }
      }
      if let failure, replies.isEmpty { throw failure }
      return replies
    }
  }

  private func unwatchedOutbox() async -> [BacklogItem] {
    await onBlockingThreads {
      guard let outbox = try? Directory(at: home.settings.outbox), let names = try? outbox.names() else {
        return []
      }
      return names.filter { $0 != Array(".ferry".utf8) }.flatMap { name -> [BacklogItem] in
        let inner: [[UInt8]]? =
          name.first == UInt8(ascii: "@") ? try? outbox.openDirectory(name).names() : nil
        return (inner?.map { name + "/".utf8 + $0 } ?? [name]).map { path in
          BacklogItem(
            id: "", name: printable(path), state: .waiting,
            reason: "nothing watches the outbox; start `ferry run`",
            peer: inner == nil ? nil : printable(name.dropFirst()))
        }
      }
    }
  }
}

extension StatusReport {
  /// The ID of the one transfer or outbox item that a command means.
  fileprivate func choose(for steering: Steering, named text: String?) throws(FerryError) -> String {
    typealias Candidate = (id: String, name: String, state: String, applies: Bool)
    let all: [Candidate] =
      transfers.map { ($0.id, $0.name, $0.phase.rawValue, steering.applies(to: $0)) }
      + backlog.filter { !$0.id.isEmpty }.map {
        ($0.id, $0.name, $0.state.rawValue, steering.applies(to: $0))
      }
    var named: [Candidate] = all
    if let text = text.map({ printable($0).lowercased() }) {
      named = all.filter { $0.id.lowercased() == text }
      if named.isEmpty { named = all.filter { $0.name.lowercased() == text } }
    }
    let candidates: [Candidate] = named.filter(\.applies)
    if candidates.count == 1 { return candidates[0].id }
    if candidates.count > 1 {
      let list: String = candidates.prefix(10).map { "\($0.id) (\($0.name))" }.joined(separator: ", ")
      throw FerryError(
        .usage,
        "\(candidates.count) transfers could be meant: \(list). Give an ID from `ferry status`, or --all.")
    }
    guard let text else {
      let hint: String = steering == .accept && !pairingRequests.isEmpty ? " To pair, run `ferry pair`." : ""
      throw FerryError(.failed, "there is nothing to \(steering.rawValue).\(hint)")
    }
    if let other = named.first {
      throw FerryError(.failed, "cannot \(steering.rawValue) \"\(other.name)\": it is \(other.state).")
    }
    let near: String? = closestMatch(to: text, among: all.flatMap { [$0.id, $0.name] })
    throw FerryError(
      .failed,
      "no transfer is called \"\(printable(text))\".\(near.map { " Did you mean \"\($0)\"?" } ?? "") "
        + "`ferry status` lists them.")
  }
}
