/// Computes how many unsent bytes the kernel may hold for one socket. Each `Connection` has one.
///
/// Bytes that wait in the kernel delay the next urgent frame, but too short a queue makes a fast sender
/// stall. So the limit follows the link's speed.
package struct UnsentLimit: Sendable {
  package static let bounds: ClosedRange<Int> = (256 << 10)...(2 << 20)
  /// The target queueing delay. The limit is what the link carries in this time.
  private static let delay: Duration = .milliseconds(5)
  /// The period over which the speed is measured. It is long enough that filling the socket's buffers does
  /// not make a slow link seem fast.
  private static let sampleTime: Duration = .milliseconds(25)

  private var limit: Int = bounds.lowerBound
  private var sampleBegan: Duration = .zero
  private var sampleBytes: Int = 0

  package init() {}

  /// Records bytes that were written to the socket. Returns the new limit, or nil if it is unchanged.
  package mutating func noteSent(_ bytes: Int, now: Duration) -> Int? {
    sampleBytes += bytes
    guard now - sampleBegan >= Self.sampleTime else { return nil }
    let carried = Int(Double(sampleBytes) * (Self.delay / (now - sampleBegan)))
    let next: Int = min(max(carried, Self.bounds.lowerBound), Self.bounds.upperBound)
    sampleBegan = now
    sampleBytes = 0
    defer { limit = next }
    return next == limit ? nil : next
  }
}
