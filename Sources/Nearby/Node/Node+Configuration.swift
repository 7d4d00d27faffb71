import NearbyWire

extension Node {
  /// What a node is, and whom it talks to.
  public struct Configuration: Sendable {
    /// The application's protocol.
    public var service: ServiceType
    /// The display name, 1 to 63 bytes of UTF-8.
    public var name: String
    /// The key that the node proves itself with.
    public var identity: Identity
    /// The interfaces to discover, listen and dial on, by name. Empty for all of them.
    public var interfaces: [String]
    /// Which keys the node will talk to.
    public var trust: TrustPolicy
    /// Whether traffic must stay encrypted after the handshake, in sessions that have no wish of their own.
    public var encryption: Encryption
    /// Puts the node on this network and no real one. `interfaces` then means nothing.
    public var network: MemoryNetwork?
    /// Which keys share the `StrangerBudget`. It is asked as a member joins, and must not wait.
    package var isStranger: @Sendable (PeerID) -> Bool = { _ in false }
    /// Hears of each caller that was sent away because its version is too old.
    package var onOutdatedPeer: @Sendable (Peer) -> Void = { _ in }
    /// Whether a caller with this key and address is told the node's name. If not, it hears the start of the
    /// ID, which the handshake has given away. It must not wait.
    package var givesName: @Sendable (PeerID, Address) -> Bool = { _, _ in true }
    /// Whether a transfer keeps to the fastest link, where it would otherwise use all of them.
    package var usesOnlyBestLink: Bool = false
    /// The ways to reach other nodes besides IP networks.
    package var media: [any Medium] = []
    /// Hears why a medium has stopped listening. The node goes on without it.
    package var onMediumFailure: @Sendable (any Medium, any Error) -> Void = { _, _ in }

    /// A configuration, which is checked as the node starts.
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

/// A session's wish about encryption, settled inside the authenticated handshake.
///
/// Traffic is plain only when one side says `none` and neither says `required`. Plain traffic can be read and
/// altered by anyone on the path. Invitations and unreliable messages are always encrypted.
public enum Encryption: Sendable, Hashable {
  /// Encrypt, and refuse a peer that says `none`.
  case required
  /// Encrypt, unless the peer says `none`.
  case optional
  /// Do not encrypt, and refuse a peer that says `required`.
  case none

  var onWire: Hello.Encryption {
    switch self {
    case .required: .required
    case .optional: .optional
    case .none: .none
    }
  }
}
