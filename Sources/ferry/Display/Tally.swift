import FerryHome
import NearbyPlatform

/// What became of the items of one queue. A long queue gets this summary instead of a line for each.
struct Tally {
  /// The newest word on the whole queue. Nil while it has one item.
  var queue: QueueStatus?
  /// Whether some item went without a line of its own.
  private var hasOmitted: Bool = false
  private let route: String
  private let direction: TransferStatus.Direction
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

  init(for work: some Measured, at now: ContinuousClock.Instant) {
    route = work.route
    direction = work.direction
    span = (now, now)
  }

  /// Whether the queue is too long for a line about each item.
  var isLong: Bool { hasOmitted || queue?.items ?? 0 > DisplayLimits.namedItems }

  /// One cause may end a whole list, and is told once.
  func hasTold(_ reason: String) -> Bool { hasOmitted && reason == lastReason }

  /// Whether the item is to go without lines of its own.
  mutating func speaks(for transfer: TransferStatus) -> Bool {
    hasOmitted = isLong || transfer.listSize ?? 1 > DisplayLimits.namedItems
    return hasOmitted
  }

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

  /// Nil if every item had its line, as a first setback does.
  var summary: Remark? {
    guard hasOmitted, arrived > 0 || partial + declined + cancelled + failed > 1 else { return nil }
    let setbacks: [String] = Self.listed([
      "in part": partial, "declined": declined, "cancelled": cancelled, "failed": failed,
    ])
    let rest: String = setbacks.isEmpty ? "." : "; \(setbacks.joined(separator: ", "))."
    let verb: String = direction == .outgoing ? "Sent" : "Received"
    guard arrived > 0 else {
      return Remark(.warning, "\(verb.lowercased()) nothing \(route)\(rest)")
    }
    let seconds: Double = (span.end - span.start) / .seconds(1)
    let extent: [String] =
      [formattedSize(bytes) + (seconds >= 1 ? " in \(formattedTime(seconds: seconds))" : "")]
      + files.exceptions + Self.listed(["renamed": renamed])
    let fact: String =
      "\(counted(files.sent, "file")) \(route) (\(extent.joined(separator: ", ")))"
    return setbacks.isEmpty
      ? Remark(.success, "\(verb) \(fact).") : Remark(.warning, "\(verb.lowercased()) \(fact)\(rest)")
  }

  private static func listed(_ counts: KeyValuePairs<String, Int>) -> [String] {
    counts.filter { $0.value > 0 }.map { "\($0.value) \($0.key)" }
  }
}
