import NearbyPlatform
import NearbyWire

/// What a node advertises on one interface.
package struct Beacon: Hashable, Sendable {
  /// The interface's index, or nil for every interface.
  package let interface: UInt32?
  /// With a tag, nothing else about the node is said. Without one, its name and ID are.
  package let tag: PairTag?

  package init(on interface: UInt32?, tag: PairTag? = nil) {
    self.interface = interface
    self.tag = tag
  }
}

extension Node {
  /// Advertises exactly `beacons` from now on, as `advertise(info:)` describes. `info` goes with the name
  /// only.
  package func advertise(_ beacons: [Beacon], info: [String: String] = [:]) async throws {
    let advertisement: Advertisement
    do {
      advertisement = try Advertisement(
        id: core.id.bytes, name: peer.name, instance: core.instance, info: info)
    } catch {
      throw NearbyError(.invalidArgument, "cannot advertise this information: \(error).")
    }
    try await core.discovery.advertise(advertisement, as: beacons, port: try listen())
    core.loop.locked { core.watchNetwork() }
  }

  /// Has browsing find the devices behind these keys by their tags, and no others.
  package func recognise(_ keys: [PairTag.Key]) {
    core.loop.locked { core.discovery.browser.recognise(keys) }
  }
}
