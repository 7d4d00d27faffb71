extension Node {
  /// The settings with which a node starts: its service, name and identity, and which peers it trusts.
  public struct Configuration: Sendable {
    /// The name of the application's protocol. The node finds and accepts only nodes of this type.
    public var service: ServiceType
    /// The display name, 1 to 63 bytes of UTF-8.
    public var name: String
    /// The key and certificate with which the node proves its ID.
    public var identity: Identity
    /// The names of the interfaces to discover, listen and dial on. An empty list means all interfaces.
    public var interfaces: [String]
    /// The rule for which keys the node connects with.
    public var trust: TrustPolicy
    /// Whether traffic stays encrypted after the handshake, in sessions that do not have their own setting.
    public var encryption: Encryption
    /// A simulated network to use in place of the real ones, for tests. If it is set, `interfaces` is
    /// ignored.
    public var network: MemoryNetwork?
    /// Returns whether a key counts against the `StrangerBudget`. It is called under the loop's lock as a
    /// member joins, so it must not block.
    package var isStranger: @Sendable (PeerID) -> Bool = { _ in false }
    /// Called for each connecting peer that is refused because its version is too old.
    package var onOutdatedPeer: @Sendable (Peer) -> Void = { _ in }
    /// Returns whether a connecting peer with this key and address is sent the node's name. Otherwise the
    /// peer gets the start of the ID, which the handshake has revealed anyway. The function must not block.
    package var revealsName: @Sendable (PeerID, Address) -> Bool = { _, _ in true }
    /// Whether a transfer uses only the fastest link instead of all links.
    package var usesOnlyBestLink: Bool = false
    /// The ways to reach other nodes besides IP networks.
    package var media: [any Medium] = []
    /// Called with the error when a medium fails to listen. The node continues without that medium.
    package var onMediumFailure: @Sendable (any Medium, any Error) -> Void = { _, _ in }

    /// Creates a configuration without validating it. `Node.start` checks the name, and the interfaces are
    /// checked when they are first used.
    public init(
      service: ServiceType, name: String, identity: Identity, interfaces: [String] = [],
      trust: TrustPolicy = .any, encryption: Encryption = .required
    ) {
      self.service = service
      self.name = name
      self.identity = identity
      self.interfaces = interfaces
      self.trust = trust
      self.encryption = encryption
    }
  }
}
