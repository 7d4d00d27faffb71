import FerryHome
import FerryKit
import NearbyPlatform

/// The layout of the progress bars for a terminal of one width. `Screen` creates it for each frame, and it
/// does no I/O.
///
/// Each figure has a fixed column, so that nothing shifts as the numbers change. Each line starts with a
/// space, on which the cursor rests.
struct ProgressBar {
  /// The narrowest width at which a bar fits on one line. On a narrower terminal the figures get a second
  /// line.
  private static let oneLineWidth: Int = 70
  private static let figuresWidth: Int = 30
  private static let indent: String = "  "

  let theme: Theme
  let width: Int

  private var isOneLine: Bool { width >= Self.oneLineWidth }
  private var barWidth: Int { isOneLine ? min(30, 10 + max(0, width - 80) / 4) : width / 5 }
  /// The number of columns for the name and the device. The 7 fixed columns are the percentage and three
  /// spaces.
  private var titleWidth: Int { min(60, width - barWidth - 7 - (isOneLine ? Self.figuresWidth + 1 : 0)) }

  /// Returns at most `rows` lines of at most `width` columns. Each drop comes first with its running
  /// transfers beneath it, followed by the other transfers.
  func lines(for activity: Activity, rows: Int) -> [String] {
    let transfers: [TransferStatus] = activity.transfers
    let flows = Set(activity.queues.map(\.flow))
    let others: [TransferStatus] = transfers.filter { !flows.contains($0.flow) }
    let height: Int = isOneLine ? 1 : 2
    // The drops' own bars have priority. Their transfers share the rows that are left.
    let spare: Int = rows - (activity.queues.count + others.count) * height
    let share: Int = min(DisplayLimits.filesPerQueue, max(0, spare) / max(1, activity.queues.count))
    var all: [String] = activity.queues.flatMap { queue in
      var running: [TransferStatus] = transfers.filter { $0.flow == queue.flow && $0.hasBegun }
      // Small files finish between two frames. Showing the last finished file keeps the line from flickering.
      if running.isEmpty, queue.phase == .active, let last = activity.latest[queue.flow] { running = [last] }
      return lines(for: queue) + running.prefix(share).map { line(under: $0, activity.spreads[$0.name]) }
    }
    var listedNames: Set<String> = []
    for transfer in others where transfer.direction == .outgoing && listedNames.insert(transfer.name).inserted
    {
      guard let deviceCount = activity.spreads[transfer.name]?.text else { continue }
      let name: String = transfer.name.abridged(to: width - deviceCount.columns - 3, mark: theme.ellipsis)
      all.append(clip(" \(name): \(deviceCount)", width))
    }
    guard all.count + min(1, others.count) > rows else {
      return all + lines(for: others, rows: rows - all.count)
    }
    return rows > 0 ? all.prefix((rows - 1) / height * height) + [clip(" and more", width)] : []
  }

  /// Returns the bars of `transfers` in at most `rows` lines. If they do not all fit, the active transfers
  /// come first and the rest are counted.
  func lines(for transfers: [TransferStatus], rows: Int) -> [String] {
    let height: Int = isOneLine ? 1 : 2
    guard rows > 0 else { return [] }
    if transfers.count * height <= rows { return transfers.flatMap(lines) }
    let ordered: [TransferStatus] =
      transfers.filter { $0.phase == .active } + transfers.filter { $0.phase != .active }
    let shown: ArraySlice<TransferStatus> = ordered.prefix((rows - 1) / height)
    return shown.flatMap(lines) + [
      clip(" and \(counted(transfers.count - shown.count, "more transfer"))", width)
    ]
  }

  func lines(for transfer: TransferStatus) -> [String] { lines(for: transfer, named: transfer.name) }

  private func lines(for queue: QueueStatus) -> [String] {
    let fits: Bool = queue.countText.columns + 4 + min(queue.peer.label.columns, 8) <= titleWidth
    return lines(for: queue, named: fits ? queue.countText : "\(queue.itemsDone)/\(queue.items)")
  }

  private func lines(for work: some MeasuredProgress, named name: String) -> [String] {
    let arrow: String = " \(work.direction == .outgoing ? theme.outgoing : theme.incoming) "
    let room: Int = titleWidth - arrow.columns
    let peer: String = clip(work.peer.label, max(room * 2 / 5, room - name.columns))
    let title: String = name.abridged(to: room - peer.columns, mark: theme.ellipsis) + arrow + peer
    guard titleWidth >= 8 else {
      return [clip(" \((work.percent ?? "").rightAligned(to: 4)) \(name)", width)]
    }
    let figures: String = clip(figures(of: work), isOneLine ? Self.figuresWidth : width - 1)
    return isOneLine ? [head(title, work) + " " + figures] : [head(title, work), " " + figures]
  }

  /// Returns the indented line of a transfer beneath its drop's bar. It omits the device, the rate and the
  /// time, which the drop's bar shows.
  private func line(under transfer: TransferStatus, _ fanOut: Activity.FanOut?) -> String {
    let fanOutText: String? = transfer.direction == .outgoing ? fanOut?.text : nil
    let deviceCount: String = fanOutText.map { " (\($0))" } ?? ""
    let room: Int = titleWidth - Self.indent.count
    let note: String = room - deviceCount.columns >= 8 ? deviceCount : ""
    guard room >= 8 else { return clip(" " + Self.indent + transfer.name, width) }
    let title: String =
      Self.indent + transfer.name.abridged(to: room - note.columns, mark: theme.ellipsis) + note
    guard isOneLine else { return head(title, transfer) }
    let rest: String = transfer.amount.rightAligned(to: 12) + (note.isEmpty ? deviceCount : "")
    return head(title, transfer) + " " + clip(rest, Self.figuresWidth)
  }

  /// Returns the first part of a line: the title, the bar itself and the percentage.
  private func head(_ title: String, _ work: some MeasuredProgress) -> String {
    let gauge: String =
      work.fraction.map { theme.bar(filled: $0, width: barWidth) } ?? "".padded(to: barWidth)
    return " \(title.padded(to: titleWidth)) \(gauge) \((work.percent ?? "").rightAligned(to: 4))"
  }

  /// Returns the amount, the rate and the time left. For work that is not active, its state replaces the rate
  /// and the time.
  private func figures(of work: some MeasuredProgress) -> String {
    let amount: String = work.amount.rightAligned(to: 12)
    guard work.phase == .active else {
      return "\(amount) \(work.isPausedThere ? "paused there" : work.phase.rawValue)"
    }
    return "\(amount) \((work.rate ?? "").rightAligned(to: 9)) \((work.timeLeft ?? "").rightAligned(to: 6))"
  }

  private func clip(_ text: String, _ width: Int) -> String { text.clipped(to: width, mark: theme.ellipsis) }
}

extension Activity.FanOut {
  /// A note such as "2 of 5 devices", or nil if the item goes to only one device.
  fileprivate var text: String? { devices.count > 1 ? "\(reached.count) of \(devices.count) devices" : nil }
}

extension TransferStatus {
  fileprivate var hasBegun: Bool { phase == .active || bytes > 0 }
}
