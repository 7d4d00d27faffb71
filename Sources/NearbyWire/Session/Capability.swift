/// Something beyond the protocol's first version that a node announces in its hello.
package enum Capability: String, Sendable, CaseIterable {
  /// Takes many items in one offer.
  case manyItems = "many-items"
  /// Takes offers of the kinds update and separate.
  case versions
  /// Replaces its datagram keys as the counter grows.
  case datagramKeys = "datagram-keys"
  /// Heeds the wish about encryption in an acceptance, rather than that in the hello before it.
  case sessionEncryption = "session-encryption"
  /// Spreads a transfer over several connections.
  case links
  /// Takes steering channels.
  case steering

  /// A peer that lacks any of these is refused. Any other is used only with a peer that announces it.
  package static let required: Set<Capability> = [
    .manyItems, .versions, .datagramKeys, .sessionEncryption, .links,
  ]
}
