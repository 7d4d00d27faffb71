import Nearby
import NearbyPlatform

/// The state that decides which beacons `Advertiser` advertises on each interface. It does no I/O and reads
/// no clock.
///
/// A `PairTag` must not let an observer track the device. So no tag is advertised on two networks, on two
/// visits to a network, for longer than `tagLifetime`, or after a device that it was made for has lost its
/// trust.
struct BeaconPlan {
  static let tagLifetime: Duration = .seconds(15 * 60)
  /// How long an old tag is still advertised beside its replacement. Other devices take about a second to see
  /// a new tag, and without the overlap this device would seem to disappear.
  static let overlap: Duration = .seconds(3)

  /// A tag that is being advertised, with its network, the keys that it was made for and its expiry.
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

  /// Returns the time at which a tag must next be renewed or withdrawn by calling `update`, or nil if there
  /// are no tags.
  func deadline(after now: ContinuousClock.Instant) -> ContinuousClock.Instant? {
    tags.map { $0.end - Self.overlap > now ? $0.end - Self.overlap : $0.end }.min()
  }

  /// Recomputes `beacons` for the level on each network. `keys` has one key for each trusted device that
  /// should recognise a tag.
  mutating func update(
    _ levels: [(network: LocalNetwork, level: Visibility)], onMedia: Visibility = .off,
    keys: [PairTag.Key], at now: ContinuousClock.Instant
  ) throws {
    let places: [(interface: UInt32, network: String, level: Visibility)] =
      levels.map { ($0.network.interface.index, $0.network.key, $0.level) } + [(Beacon.media, "", onMedia)]
    let wanted = Set(keys)
    var kept: [ShownTag] = []
    // Without keys no device could recognise a tag, so none is advertised.
    for (interface, network, level) in places where level == .trusted && !keys.isEmpty {
      var shown: [ShownTag] = tags.filter {
        $0.beacon.interface == interface && $0.network == network && $0.end > now
          && $0.keys.isSubset(of: wanted)
      }
      if !shown.contains(where: { $0.keys == wanted && $0.end - Self.overlap > now }) {
        for index in shown.indices { shown[index].end = min(shown[index].end, now + Self.overlap) }
        let beacon = Beacon(on: interface, tag: try PairTag(of: id, for: keys))
        shown.append(
          ShownTag(beacon: beacon, network: network, keys: wanted, end: now + Self.tagLifetime))
      }
      kept += shown
    }
    tags = kept
    beacons =
      places.filter { $0.level == .everyone }.map { Beacon(on: $0.interface) }
      + kept.map(\.beacon)
  }
}
