/// A feature beyond the protocol's first version, which a node announces in its `Hello`. The raw values are
/// sent on the wire.
package enum Capability: String, Sendable, CaseIterable {
  /// The node accepts many items in one offer.
  case manyItems = "many-items"
  /// The node accepts offers of the kinds `update` and `separate`.
  case versions
  /// The node replaces its datagram keys as the counter grows.
  case datagramKeys = "datagram-keys"
  /// The node uses the encryption setting in a `MembershipAcceptance` in place of the one in the `Hello`.
  case sessionEncryption = "session-encryption"
  /// The node can spread a transfer over several links.
  case links
  /// The node accepts steering channels.
  case steering

  /// The capabilities without which a peer is refused. Any other capability is used only with a peer that
  /// announces it.
  package static let required: Set<Capability> = [
    .manyItems, .versions, .datagramKeys, .sessionEncryption, .links,
  ]
}
