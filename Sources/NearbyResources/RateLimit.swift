import NearbyPlatform
import NearbyWire

/// A limit on the bytes sent per second. Set it as `SendOptions.limit`.
///
/// Transfers that use the same object share the limit fairly. Any thread may use it.
public final class RateLimit: Sendable {
  /// The most unused time that a sender may save up and then spend at full speed.
  private static let burst: Duration = .milliseconds(50)

  /// The most bytes per second that all transfers with this limit send together.
  public let bytesPerSecond: Int64
  /// The time at which the bytes granted so far have been sent, at the allowed rate.
  private let paidUntil = Locked<ContinuousClock.Instant?>(nil)

  /// Creates a limit. A value below 1 is treated as 1.
  public init(bytesPerSecond: Int64) { self.bytesPerSecond = max(bytesPerSecond, 1) }

  /// The chunk size to use under this limit. It is about 50 ms of data, so that progress is smooth and
  /// transfers alternate quickly.
  package var chunkBytes: Int {
    min(max(Int(clamping: bytesPerSecond / 20), 2048), ResourceLimits.chunkBytes)
  }

  /// Waits until `bytes` more may be sent.
  package func spend(_ bytes: Int) async throws {
    let now: ContinuousClock.Instant = .now
    let due: ContinuousClock.Instant = paidUntil.withLock { paid in
      let due: ContinuousClock.Instant = max(paid ?? now, now - Self.burst) + .seconds(bytes) / bytesPerSecond
      paid = due
      return due
    }
    if due > now { try await Task.sleep(until: due) }
  }
}
