/// Decides when a sender proposes a hotspot to one device. It does no I/O and reads no clock.
///
/// A proposal that was declined, or that disturbed the Wi-Fi in vain, is not repeated for a time that doubles.
/// So waiting items neither pester a user nor keep knocking two machines off their networks.
package struct HotspotTiming: Sendable {
  private var rest: (failure: HotspotAgreement.Failure, end: ContinuousClock.Instant)?
  private var nextRest: Duration = HotspotLimits.firstRest
  private var hasLostOne: Bool = false

  package init() {}

  /// Returns the positions of the items of an offer that Bluetooth may carry, smallest first. If that leaves any
  /// out, the offer needs a hotspot.
  package static func fittingBluetooth(_ items: [(bytes: Int64, entries: Int)]) -> [Int] {
    let limit: Int64 = HotspotLimits.bluetoothBytes
    let sizes: [Int64] = items.map {
      min($0.bytes, limit + 1) + Int64($0.entries) * HotspotLimits.bytesPerEntry
    }
    var total: Int64 = 0
    return sizes.indices.sorted { sizes[$0] < sizes[$1] }.prefix { position in
      total += sizes[position]
      return total <= limit
    }
  }

  /// Returns the failure that still stands in the way of a proposal, or nil if one may be made.
  package func obstacle(at now: ContinuousClock.Instant) -> HotspotAgreement.Failure? {
    rest.flatMap { now < $0.end ? $0.failure : nil }
  }

  package mutating func note(_ failure: HotspotAgreement.Failure, at now: ContinuousClock.Instant) {
    guard failure.isCostly else { return }
    rest = (failure, now + nextRest)
    nextRest = min(nextRest * 2, HotspotLimits.longestRest)
  }

  /// Notes that a hotspot ended under its transfer. The first such loss is made good at once.
  package mutating func noteLoss(_ failure: HotspotAgreement.Failure, at now: ContinuousClock.Instant) {
    if exchange(&hasLostOne, with: true) { note(failure, at: now) }
  }

  /// Notes that a hotspot lasted as long as it was needed.
  package mutating func noteSuccess() { self = HotspotTiming() }
}
