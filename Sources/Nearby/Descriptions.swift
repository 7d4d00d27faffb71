import NearbyPlatform

// Without these descriptions, `print` would show the internal properties of each value.

extension Identity: CustomStringConvertible {
  /// The identity's ID. The text contains nothing of the private key.
  public var description: String { "identity \(id)" }
}

extension Node.Configuration: CustomStringConvertible {
  /// The node's name, service and trust policy.
  public var description: String { "\(Peer(id: identity.id, name: name)) of \(service), trusting \(trust)" }
}

extension DiscoveredPeer: CustomStringConvertible {
  /// The device's name and addresses, safe to print.
  public var description: String { "\(peer) at \(addresses)" }
}

extension Invitation: CustomStringConvertible {
  /// The name and address of the inviting peer, safe to print.
  public var description: String { "invitation from \(peer) at \(address)" }
}

extension ByteStream: CustomStringConvertible {
  /// The stream's name and its peer, safe to print.
  public var description: String { "stream \"\(printable(name))\" with \(peer)" }
}

extension Discoveries: CustomStringConvertible {
  /// The service type that is browsed for.
  public var description: String { "discoveries of \(core.configuration.service)" }
}

extension Incoming: CustomStringConvertible {
  /// The name of the sequence's element type.
  public var description: String { "incoming \(Element.self)" }
}
