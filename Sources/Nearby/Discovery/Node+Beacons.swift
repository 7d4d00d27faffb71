import NearbyPlatform
import NearbyWire

/// The form in which a node advertises itself on one interface: by name, or by a `PairTag`. Ferry uses
/// beacons to be visible differently on each network.
package struct Beacon: Hashable, Sendable {
  /// The number that stands for the node's media in place of an interface's index. No interface has it.
  package static let media: UInt32 = .max

  /// The interface's index, `Beacon.media`, or nil for every interface and medium.
  package let interface: UInt32?
  /// The tag to advertise in place of the node's name and ID, or nil to advertise the name and ID.
  package let tag: PairTag?

  package init(on interface: UInt32?, tag: PairTag? = nil) {
    self.interface = interface
    self.tag = tag
  }
}

extension Node {
  /// Replaces the node's advertisements with `beacons`, and otherwise acts as `advertise(info:)` does. Only
  /// beacons without a tag carry `info`.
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

  /// Sets the paired devices whose tags browsing recognises. The tags of all other devices are ignored.
  package func recognise(_ keys: [PairTag.Key]) {
    core.loop.locked { core.discovery.browser.recognise(keys) }
  }
}
