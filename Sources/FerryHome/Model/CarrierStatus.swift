/// One link that is carrying a transfer's content, and the device at its other end. `ferry status` lists
/// these under "Carried by".
package struct CarrierStatus: Hashable, Sendable, Codable {
  package let peer: Device
  /// The name of this device's network interface, or nil if the interface has disappeared.
  package let interface: String?
  /// The other device's address on this link.
  package let address: String?
  /// The number of content bytes that this link has carried.
  package let bytes: Int64
  /// Whether this device is a receiver that relays the content to `peer`, a fellow receiver.
  package let isOnward: Bool
  /// How the bytes travel to another network, as in "directly", or nil on a local link.
  package let route: String?

  package init(
    peer: Device, interface: String?, address: String?, bytes: Int64, isOnward: Bool, route: String?
  ) {
    self.route = route
    self.isOnward = isOnward
    self.peer = peer
    self.interface = interface
    self.address = address
    self.bytes = bytes
  }

  /// A description for the user, such as `bob on eth0 (10.0.0.2)`.
  package var label: String {
    (isOnward ? "on to " : "") + peer.label + (interface.map { " on \($0)" } ?? "")
      + (address.map { " (\($0))" } ?? "") + (route.map { ", \($0)" } ?? "")
  }

  package var json: JSONObject {
    peer.peerJSON + [
      "interface": interface, "address": address, "bytes": bytes, "onward": isOnward, "route": route,
    ]
  }
}
