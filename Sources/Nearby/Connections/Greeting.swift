import NearbyPlatform
import NearbyWire

/// The two `Hello` frames of a connection, once they have been found compatible. A request makes the
/// greeting, and passes it to `Membership.attach`.
struct Greeting {
  /// The ID that the peer proved in the TLS handshake.
  let id: PeerID
  var ours: Hello
  var theirs: Hello

  var isEncrypted: Bool { ours.encryption.agreement(with: theirs.encryption) != false }

  /// Returns the greeting with the encryption setting of `session`, which is accepting the peer. Returns nil
  /// if that setting conflicts with the peer's.
  func settled(for session: SessionCore) -> Greeting? {
    guard session.encryption.agreement(with: theirs.encryption) != nil else { return nil }
    var greeting: Greeting = self
    greeting.ours.encryption = session.encryption
    return greeting
  }

  /// Returns whether this side chooses between two crossed requests. The side with the lower ID does.
  func weDecide(as ownID: PeerID) -> Bool { (ownID, ours.instance) < (id, theirs.instance) }
}

extension Goodbye {
  /// The goodbye for a peer whose version is too old. Old versions treat the reason `left` as temporary, so
  /// they keep what they have to send.
  static let outdated = Goodbye(.left, "upgrade to a newer version")
}

extension NodeCore {
  func makeHello(encryption: Hello.Encryption) -> Hello {
    var hello = Hello(
      service: configuration.service.lowercased, name: name.withLock { $0 }, instance: instance,
      encryption: encryption, listeningPort: ports.listening ?? 0,
      datagramPort: ports.datagramPort(), datagramToken: .random(in: 0 ... .max))
    hello.capabilities = Capability.allCases.map(\.rawValue)
    return hello
  }

  /// Returns the goodbye with which to refuse the peer that sent `hello`, or nil if the peer is acceptable.
  /// `wish` is this side's encryption setting.
  func objection(to hello: Hello, from peer: PeerID, wish: Hello.Encryption) -> Goodbye? {
    if blocked.contains(peer) { return Goodbye(.untrusted) }
    if hello.service != configuration.service.lowercased { return Goodbye(.wrongService) }
    if hello.isOutdated { return .outdated }
    if wish.agreement(with: hello.encryption) == nil { return Goodbye(.encryptionMismatch) }
    if peer == id, hello.instance == instance { return Goodbye(.declined, "a node cannot invite itself") }
    return nil
  }
}
