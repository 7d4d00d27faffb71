import FerryHome
import FerryKit

extension StatusReport {
  /// What `ferry status` prints.
  var lines: [String] {
    let offers: [TransferStatus] = transfers.filter { $0.phase == .offered }
    let moving: [TransferStatus] = transfers.filter { $0.phase != .offered }
    let sections: [[String]] = [
      section("Offers (`ferry accept ID` or `ferry decline ID`)", offers.map { [$0.id, $0.offerText] }),
      section("Asking to pair (`ferry pair`)", pairingRequests.map { [$0.label] }),
      section("Transfers", moving.map { [$0.id, $0.phase.rawValue, $0.statusText] }),
      section("Outbox", backlog.map { [$0.id, $0.state.rawValue, $0.statusText] })
        + (backlogOmitted > 0 ? ["  and \(backlogOmitted) more"] : []),
      section(
        "Interrupted (send again to resume)", unfinishedSends.map { ["\($0.name) to \($0.peer.label)"] }),
    ]
    let activity: [String] = sections.flatMap { $0 }
    guard !services.isEmpty else { return ["Ferry is not running. Start it with `ferry run`."] + activity }
    return services.flatMap(\.summary) + (activity.isEmpty ? ["Nothing is waiting or under way."] : activity)
  }

  private func section(_ title: String, _ rows: [[String]]) -> [String] {
    rows.isEmpty ? [] : [title + ":"] + table(rows).map { "  " + $0 }
  }
}

extension TransferStatus {
  fileprivate var statusText: String {
    "\(name) \(route): \(progressText)" + (reason.map { " (\($0))" } ?? "")
  }
}

extension BacklogItem {
  fileprivate var statusText: String { name + (peer.map { " to \($0)" } ?? "") + ": " + reason }
}
