/// Something beyond version 1 that a node announces in its hello. It is used only with a peer that announces it.
package enum Capability: String, Sendable, CaseIterable {
  /// Takes many items in one offer.
  case manyItems = "many-items"
  /// Replaces its datagram keys as the counter grows.
  case datagramKeys = "datagram-keys"
}
