import NearbyPlatform
import NearbyWire

/// A budget of bytes a second, shared fairly by the transfers that use it.
public final class RateLimit: Sendable {
  /// How far a sender that fell behind may catch up.
  private static let burst: Duration = .milliseconds(50)

  /// The cap.
  public let bytesPerSecond: Int64
  private let paidUntil = Locked<ContinuousClock.Instant?>(nil)

  /// A limit of at least one byte a second.
  public init(bytesPerSecond: Int64) { self.bytesPerSecond = max(bytesPerSecond, 1) }

  /// A twentieth of a second's worth, so that progress stays smooth and transfers take quick turns.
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
