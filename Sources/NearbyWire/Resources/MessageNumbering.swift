/// Makes one conversation of messages that are sent on every link: each counts once, in order, from whichever
/// link brings it first.
package struct MessageNumbering: Sendable {
  package enum Standing: Sendable {
    case new, repeated
    /// Its link has left out messages that no other has brought.
    case early
  }

  /// The latest are kept for a link that joins. They need cover only the time in which a dead link goes unnoticed.
  private static let keptBytes: Int = 1 << 20
  private static let overhead: Int = 512

  private var kept = Queue<[UInt8]>()
  private var keptCost: Int = 0
  private var sentCount: Int = 0
  private var heardCount: Int = 0

  package init() {}

  /// What a link that joins sends first.
  package var latest: [(number: Int, message: [UInt8])] {
    (0..<kept.count).map { (sentCount - kept.count + $0, kept[$0] ?? []) }
  }

  /// Returns the message's number.
  package mutating func send(_ message: [UInt8]) -> Int {
    while keptCost > Self.keptBytes, let old = kept.popFirst() { keptCost -= old.count + Self.overhead }
    kept.append(message)
    keptCost += message.count + Self.overhead
    sentCount += 1
    return sentCount - 1
  }

  package mutating func hear(_ number: Int) -> Standing {
    guard number == heardCount else { return number < heardCount ? .repeated : .early }
    heardCount += 1
    return .new
  }
}
