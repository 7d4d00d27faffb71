import NearbyPlatform
import NearbyWire

/// The two hellos of a connection, once they have been found to agree.
struct Greeting {
  let id: PeerID
  var ours: Hello
  var theirs: Hello

  var isEncrypted: Bool { ours.encryption.agreement(with: theirs.encryption) != false }

  /// The accepting side's greeting once `session` takes the caller, or nil if its wish cannot be met.
  func settled(for session: SessionCore) -> Greeting? {
    guard session.encryption.agreement(with: theirs.encryption) != nil else { return nil }
    var settled: Greeting = self
    settled.ours.encryption = session.encryption
    return settled
  }

  /// Crossed requests are settled by the side with the lower ID.
  func weDecide(as ownID: PeerID) -> Bool { (ownID, ours.instance) < (id, theirs.instance) }
}

extension Goodbye {
  /// For a peer whose version is too old. It takes this reason for a passing one, so what it has to send waits.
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

  /// Why this node cannot talk to the one that sent `hello`, if it cannot.
  func objection(to hello: Hello, from peer: PeerID, wish: Hello.Encryption) -> Goodbye? {
    if blocked.contains(peer) { return Goodbye(.untrusted) }
    if hello.service != configuration.service.lowercased { return Goodbye(.wrongService) }
    if hello.isOutdated { return .outdated }
    if wish.agreement(with: hello.encryption) == nil { return Goodbye(.encryptionMismatch) }
    return peer == id && hello.instance == instance ? Goodbye(.declined, "a node cannot invite itself") : nil
  }
}
