/// Numbers the messages that a transfer sends on all of its links, so that the peer acts on each exactly once
/// and in order, whichever link delivers it first. `LinkSet` keeps one for each transfer.
package struct MessageNumbering: Sendable {
  /// How a received message's number compares with the next expected number.
  package enum Standing: Sendable {
    case new, repeated
    /// The number is too high: the link skipped messages that no other link has delivered.
    case early
  }

  /// The most bytes of recent messages that are kept for a new link. They need to cover only the time in
  /// which a dead link goes unnoticed.
  private static let keptBytes: Int = 1 << 20
  /// The bytes that each kept message counts for besides its size.
  private static let overhead: Int = 512

  private var kept = Queue<[UInt8]>()
  private var keptCost: Int = 0
  private var sentCount: Int = 0
  private var receivedCount: Int = 0

  package init() {}

  /// The recent messages with their numbers, which a new link sends before anything else.
  package var latest: [(number: Int, message: [UInt8])] {
    (0..<kept.count).map { (sentCount - kept.count + $0, kept[$0] ?? []) }
  }

  /// Keeps `message` for links that join later, and returns its number.
  package mutating func send(_ message: [UInt8]) -> Int {
    while keptCost > Self.keptBytes, let old = kept.popFirst() { keptCost -= old.count + Self.overhead }
    kept.append(message)
    keptCost += message.count + Self.overhead
    sentCount += 1
    return sentCount - 1
  }

  package mutating func hear(_ number: Int) -> Standing {
    guard number == receivedCount else { return number < receivedCount ? .repeated : .early }
    receivedCount += 1
    return .new
  }
}
