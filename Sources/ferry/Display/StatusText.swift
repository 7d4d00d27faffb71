import FerryHome
import FerryKit
import NearbyPlatform

/// The output of `ferry status` for people. It lists the services and each device's drop, then what needs the
/// user's attention, and then the other transfers and items.
struct StatusText {
  let report: StatusReport
  /// Whether `--all` was given, so that long sections are not shortened.
  let listsAll: Bool
  var hooks = HookReport()
  var replaced: [ReplacedSize] = []

  var lines: [String] {
    let offers: [TransferStatus] = report.transfers.filter { $0.phase == .offered }
    let moving: [TransferStatus] = report.transfers.filter { $0.phase != .offered }
    let queues: [QueueStatus] = report.queues.filter { $0.items > 1 }
    let stuck: [BacklogItem] = report.backlog.filter(\.needsAttention)
    let waiting: [BacklogItem] = report.backlog.filter { !$0.needsAttention }
    let exempt: String = report.exemptDevices.map(\.label).joined(separator: ", ")
    let sections: [[String]] = [
      report.isPaused
        ? [
          "Everything is paused until `ferry resume`\(exempt.isEmpty ? "" : ", except transfers with \(exempt)")."
        ]
        : report.pausedDevices.map { "Transfers with \($0.label) are paused until `ferry resume`." },
      section("Devices", queues.map { [$0.route, $0.phase.rawValue, $0.statusText] }, listsEveryRow: true),
      section(
        "Offers (`ferry accept ID` or `ferry decline ID`)", offers.map { [$0.id, $0.offerText] },
        listsEveryRow: true),
      section(
        "Asking to pair (`ferry pair` or `ferry decline NAME`)", report.pairingRequests.map { [$0.label] }),
      section("Asking for a hotspot (`ferry hotspot allow`)", report.hotspotRequests.map { [$0.label] }),
      section("Not going", stuck.map(\.row), omitted: waiting.isEmpty ? report.backlogOmitted : 0),
      section(
        "Interrupted (send again to resume, or `ferry cancel NAME`)",
        report.unfinishedSends.map {
          [$0.id, "\($0.name) to \($0.peer.label)" + ($0.phase == .paused ? ", paused" : "")]
        }),
      section(
        "Transfers", moving.map { [$0.id, $0.phase.rawValue, $0.statusText] },
        omitted: report.transfersOmitted),
      section(
        "Carried by", moving.filter { $0.phase == .active }.flatMap(\.carrierRows), listsEveryRow: true),
      section("Outbox", waiting.map(\.row), omitted: report.backlogOmitted),
      section("Running on-receive", hooks.hooks.filter { $0.started != nil }.map(\.row), listsEveryRow: true),
      section(
        "Waiting for on-receive", hooks.hooks.filter { $0.started == nil }.map(\.row), omitted: hooks.omitted),
    ]
    let activity: [String] = sections.flatMap { $0 }
    guard !report.services.isEmpty else {
      return ["Ferry is not running. Start it with `ferry run`."] + activity + replaced.map(\.line)
    }
    return report.services.flatMap(\.summary)
      + (activity.isEmpty ? ["Nothing is waiting or under way."] : activity) + replaced.map(\.line)
  }

  /// Returns a titled table, or no lines if there are no rows. `omitted` is the number of further rows that
  /// the report left out. A long table is shortened unless `listsEveryRow` or `listsAll` is true.
  private func section(_ title: String, _ rows: [[String]], omitted: Int = 0, listsEveryRow: Bool = false)
    -> [String]
  {
    guard !rows.isEmpty else { return [] }
    let shown: [[String]] = listsAll || listsEveryRow ? rows : Array(rows.prefix(DisplayLimits.namedItems))
    let more: Int = rows.count - shown.count + omitted
    let isFirstColumnEmpty: Bool = shown.allSatisfy { $0[0].isEmpty }
    let cells: [[String]] = isFirstColumnEmpty ? shown.map { Array($0.dropFirst()) } : shown
    return [title + ":"] + table(cells).map { "  " + $0 }
      + (more > 0 ? ["  and \(more) more" + (listsAll ? "" : "; `ferry status --all` lists them")] : [])
  }
}

extension MeasuredProgress {
  fileprivate var figuresText: String { progressText + (reason.map { " (\($0))" } ?? "") }
}

extension QueueStatus {
  fileprivate var statusText: String { "\(countText), \(figuresText)" }
}

extension TransferStatus {
  fileprivate var statusText: String { "\(name) \(route): \(figuresText)" }
  fileprivate var carrierRows: [[String]] {
    (carriers ?? []).map { carrier in
      let isFellow: Bool = direction == .outgoing && carrier.peer.id != peer.id
      return [id, carrier.label + (isFellow ? ", for \(peer.label)" : ""), formattedSize(carrier.bytes)]
    }
  }
}

extension ReplacedSize {
  fileprivate var line: String {
    "\(path) holds \(isWhole ? "" : "over ")\(formattedSize(bytes)) in \(counted(files, "file"))."
  }
}

extension HookReport.Hook {
  fileprivate var row: [String] {
    let time: String =
      started.map { ", for " + formattedTime(seconds: Double(FileTime.now.seconds) - Double($0)) } ?? ""
    return ["\(printable(path.name)) from \(sender.label)\(time)"]
  }
}

extension BacklogItem {
  /// Whether the item will not be sent until the user acts, because it is held, is ignored, or has no device.
  fileprivate var needsAttention: Bool { state != .waiting || (peer == nil && !id.isEmpty) }
  fileprivate var row: [String] {
    [id, state.rawValue, name + (peer.map { " to \($0): \(reason.unquoted(from: $0))" } ?? ": \(reason)")]
  }
}
