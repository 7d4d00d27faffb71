import FerryHome
import FerryKit
import NearbyPlatform

/// How transfers and queues look while they run. Figures keep their columns, so nothing jumps as they change.
///
/// Each line starts with a space, where the cursor rests.
struct ProgressBar {
  /// Below this, a bar takes two lines rather than lose a figure.
  private static let oneLineWidth: Int = 70
  private static let figuresWidth: Int = 30
  private static let indent: String = "  "

  let theme: Theme
  let width: Int

  private var isOneLine: Bool { width >= Self.oneLineWidth }
  private var barWidth: Int { isOneLine ? min(30, 10 + max(0, width - 80) / 4) : width / 5 }
  private var titleWidth: Int { min(60, width - barWidth - 7 - (isOneLine ? Self.figuresWidth + 1 : 0)) }

  /// At most `rows` lines of at most `width` columns: each queue above its files in flight, then the rest.
  func lines(for activity: Activity, rows: Int) -> [String] {
    let transfers: [TransferStatus] = activity.transfers
    let flows = Set<Flow>(activity.queues.map(\.flow))
    let others: [TransferStatus] = transfers.filter { !flows.contains($0.flow) }
    let height: Int = isOneLine ? 1 : 2
    // With many devices, their own lines count for more than their files.
    let spare: Int = rows - (activity.queues.count + others.count) * height
    let share: Int = min(DisplayLimits.filesPerQueue, max(0, spare) / max(1, activity.queues.count))
    var all: [String] = activity.queues.flatMap { queue in
      var flying: [TransferStatus] = transfers.filter { $0.flow == queue.flow && $0.hasBegun }
      // Small files pass between two frames, and a line that came and went with them would flicker.
      if flying.isEmpty, queue.phase == .active, let last = activity.latest[queue.flow] { flying = [last] }
      return lines(for: queue) + flying.prefix(share).map { line(under: $0, activity.spreads[$0.name]) }
    }
    var counted: Set<String> = []
    for transfer in others where transfer.direction == .outgoing && counted.insert(transfer.name).inserted {
      guard let reach = activity.spreads[transfer.name]?.text else { continue }
      let name: String = transfer.name.abridged(to: width - reach.columns - 3, mark: theme.ellipsis)
      all.append(clip(" \(name): \(reach)", width))
    }
    guard all.count + min(1, others.count) > rows else {
      return all + lines(for: others, rows: rows - all.count)
    }
    return rows > 0 ? all.prefix((rows - 1) / height * height) + [clip(" and more", width)] : []
  }

  /// Transfers that are moving come first.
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

  private func lines(for work: some Measured, named name: String) -> [String] {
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

  /// The queue's line has the device, the rate and the time.
  private func line(under transfer: TransferStatus, _ spread: Activity.Spread?) -> String {
    let reach: String = transfer.direction == .outgoing ? spread?.text.map { " (\($0))" } ?? "" : ""
    let room: Int = titleWidth - Self.indent.count
    let note: String = room - reach.columns >= 8 ? reach : ""
    guard room >= 8 else { return clip(" " + Self.indent + transfer.name, width) }
    let title: String =
      Self.indent + transfer.name.abridged(to: room - note.columns, mark: theme.ellipsis) + note
    guard isOneLine else { return head(title, transfer) }
    let rest: String = transfer.amount.rightAligned(to: 12) + (note.isEmpty ? reach : "")
    return head(title, transfer) + " " + clip(rest, Self.figuresWidth)
  }

  private func head(_ title: String, _ work: some Measured) -> String {
    let gauge: String =
      work.fraction.map { theme.bar(filled: $0, width: barWidth) } ?? "".padded(to: barWidth)
    return " \(title.padded(to: titleWidth)) \(gauge) \((work.percent ?? "").rightAligned(to: 4))"
  }

  private func figures(of work: some Measured) -> String {
    let amount: String = work.amount.rightAligned(to: 12)
    guard work.phase == .active else {
      return "\(amount) \(work.isPausedThere ? "paused there" : work.phase.rawValue)"
    }
    return "\(amount) \((work.rate ?? "").rightAligned(to: 9)) \((work.timeLeft ?? "").rightAligned(to: 6))"
  }

  private func clip(_ text: String, _ width: Int) -> String { text.clipped(to: width, mark: theme.ellipsis) }
}

extension Activity.Spread {
  /// Nil for one device.
  fileprivate var text: String? { devices.count > 1 ? "\(reached.count) of \(devices.count) devices" : nil }
}

extension TransferStatus {
  fileprivate var hasBegun: Bool { phase == .active || bytes > 0 }
}
