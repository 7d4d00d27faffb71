import FerryHome
import NearbyPlatform

/// The counts of how the items of one drop ended. `EventFormatter` keeps a tally for each drop, and prints
/// its summary in place of a line for each item if the drop is long.
struct Tally {
  /// The latest status of the whole drop. It is nil while the drop has only one item.
  var queue: QueueStatus?
  /// Whether the messages about at least one item have been suppressed.
  private var hasOmitted: Bool = false
  private let route: String
  private let direction: TransferStatus.Direction
  /// When the first of the counted items was reported, and when the latest one arrived. The summary states
  /// the time between the two.
  private var span: (start: ContinuousClock.Instant, end: ContinuousClock.Instant)
  private var lastReason: String?
  private var arrived: Int = 0
  private var bytes: Int64 = 0
  private var files = FileCounts()
  private var renamed: Int = 0
  private var partial: Int = 0
  private var declined: Int = 0
  private var cancelled: Int = 0
  private var failed: Int = 0

  init(for work: some MeasuredProgress, at now: ContinuousClock.Instant) {
    route = work.route
    direction = work.direction
    span = (now, now)
  }

  /// Whether the drop has too many items to print a line for each.
  var isLong: Bool { hasOmitted || queue?.items ?? 0 > DisplayLimits.namedItems }

  /// Returns whether a long drop's previous unsuccessful item had the same `reason`. One cause can end many
  /// items, and is printed only once.
  func hasTold(_ reason: String) -> Bool { hasOmitted && reason == lastReason }

  /// Returns whether the summary replaces the messages about `transfer`. Once it has returned true, it does
  /// so for the rest of the drop.
  mutating func speaks(for transfer: TransferStatus) -> Bool {
    hasOmitted = isLong || transfer.listSize ?? 1 > DisplayLimits.namedItems
    return hasOmitted
  }

  /// Counts the outcome or the renaming that `event` reports. Other events are ignored.
  mutating func note(_ event: Event, at now: ContinuousClock.Instant) {
    switch event {
    case .delivered(_, isComplete: false, _): partial += 1
    case .delivered(let transfer, _, _), .received(let transfer, _, _):
      arrived += 1
      bytes &+= transfer.bytes
      span.end = now
      files.add(transfer.counts ?? FileCounts(sent: 1))
    case .renamed: renamed += 1
    case .declined(_, let reason):
      declined += 1
      lastReason = reason
    case .cancelled(_, let reason):
      cancelled += 1
      lastReason = reason
    case .failed(_, let reason):
      failed += 1
      lastReason = reason
    default: break
    }
  }

  /// The message that summarises the drop. It is nil if the items' own messages were enough: the drop was
  /// short, or nothing arrived and at most one item had a problem.
  var summary: ConsoleMessage? {
    guard hasOmitted, arrived > 0 || partial + declined + cancelled + failed > 1 else { return nil }
    let problems: [String] = Self.listed([
      "in part": partial, "declined": declined, "cancelled": cancelled, "failed": failed,
    ])
    let rest: String = problems.isEmpty ? "." : "; \(problems.joined(separator: ", "))."
    let verb: String = direction == .outgoing ? "Sent" : "Received"
    guard arrived > 0 else {
      return ConsoleMessage(.warning, "\(verb.lowercased()) nothing \(route)\(rest)")
    }
    let seconds: Double = (span.end - span.start) / .seconds(1)
    let extent: [String] =
      [formattedSize(bytes) + (seconds >= 1 ? " in \(formattedTime(seconds: seconds))" : "")]
      + files.exceptions + Self.listed(["renamed": renamed])
    let fact: String =
      "\(counted(files.sent, "file")) \(route) (\(extent.joined(separator: ", ")))"
    return problems.isEmpty
      ? ConsoleMessage(.success, "\(verb) \(fact).")
      : ConsoleMessage(.warning, "\(verb.lowercased()) \(fact)\(rest)")
  }

  private static func listed(_ counts: KeyValuePairs<String, Int>) -> [String] {
    counts.filter { $0.value > 0 }.map { "\($0.value) \($0.key)" }
  }
}
