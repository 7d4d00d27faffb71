/// How many unsent bytes the kernel may hold for one connection.
///
/// Whatever waits there delays the next urgent frame, yet a short queue makes a fast sender stop and start.
/// So the limit follows the link's speed.
package struct UnsentLimit: Sendable {
  package static let bounds: ClosedRange<Int> = (256 << 10)...(2 << 20)
  /// The queue holds what the link carries in this time.
  private static let delay: Duration = .milliseconds(5)
  /// Long enough that filling the socket's buffers does not make a slow link look fast.
  private static let sampleTime: Duration = .milliseconds(25)

  private var limit: Int = bounds.lowerBound
  private var sampleBegan: Duration = .zero
  private var sampleBytes: Int = 0

  package init() {}

  /// Reports bytes given to the socket, and returns the limit if that changes it.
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
