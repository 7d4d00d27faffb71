import Nearby
import NearbyPlatform

/// What to advertise on each interface, for `Advertiser`. It does no I/O and reads no clock.
///
/// No tag is shown on two networks, on two visits, for longer than `tagLifetime`, or once a device that it
/// was made for is no longer trusted.
struct BeaconPlan {
  static let tagLifetime: Duration = .seconds(15 * 60)
  /// A new record takes a second to be heard, so the old one stays this long and the device never seems to be
  /// gone.
  static let overlap: Duration = .seconds(3)

  private struct ShownTag {
    let beacon: Beacon
    let network: String
    let keys: Set<PairTag.Key>
    var end: ContinuousClock.Instant
  }

  private(set) var beacons: [Beacon] = []
  private let id: PeerID
  private var tags: [ShownTag] = []

  init(for id: PeerID) { self.id = id }

  /// When `update` must be called again, if nothing changes before.
  func deadline(after now: ContinuousClock.Instant) -> ContinuousClock.Instant? {
    tags.map { $0.end - Self.overlap > now ? $0.end - Self.overlap : $0.end }.min()
  }

  mutating func update(
    _ levels: [(network: LocalNetwork, level: Visibility)], keys: [PairTag.Key],
    at now: ContinuousClock.Instant
  ) throws {
    let wanted = Set(keys)
    var kept: [ShownTag] = []
    // With no paired device, nobody could recognise a tag.
    for (network, level) in levels where level == .trusted && !keys.isEmpty {
      var shown: [ShownTag] = tags.filter {
        $0.beacon.interface == network.interface.index && $0.network == network.key && $0.end > now
          && $0.keys.isSubset(of: wanted)
      }
      if !shown.contains(where: { $0.keys == wanted && $0.end - Self.overlap > now }) {
        for index in shown.indices { shown[index].end = min(shown[index].end, now + Self.overlap) }
        let beacon = Beacon(on: network.interface.index, tag: try PairTag(of: id, for: keys))
        shown.append(
          ShownTag(beacon: beacon, network: network.key, keys: wanted, end: now + Self.tagLifetime))
      }
      kept += shown
    }
    tags = kept
    beacons =
      levels.filter { $0.level == .everyone }.map { Beacon(on: $0.network.interface.index) }
      + kept.map(\.beacon)
  }
}
