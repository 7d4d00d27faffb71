import NearbyPlatform
import NearbyWire

/// The two hellos of a connection, once they have been found to agree.
struct Greeting {
  let id: PeerID
  let ours: Hello
  let theirs: Hello

  var isEncrypted: Bool { ours.encryption.agreement(with: theirs.encryption) != false }

  /// Crossed requests are settled by the side with the lower ID.
  func weDecide(as ownID: PeerID) -> Bool { (ownID, ours.instance) < (id, theirs.instance) }
}

extension NodeCore {
  func makeHello() -> Hello {
    var hello: Hello = Hello(
      service: configuration.service.description, name: configuration.name, instance: instance,
      encryption: configuration.encryption.onWire, listeningPort: ports.listening ?? 0,
      datagramPort: ports.datagramPort(), datagramToken: .random(in: 0 ... .max))
    hello.capabilities = Capability.allCases.map(\.rawValue)
    return hello
  }

  /// Why this node cannot talk to the one that sent `hello`, if it cannot.
  func objection(to hello: Hello, from peer: PeerID) -> Goodbye? {
    if blocked.contains(peer) { return Goodbye(.untrusted) }
    if hello.service != configuration.service.description { return Goodbye(.wrongService) }
    if configuration.encryption.onWire.agreement(with: hello.encryption) == nil {
      return Goodbye(.encryptionMismatch)
    }
    return peer == id && hello.instance == instance ? Goodbye(.declined, "a node cannot invite itself") : nil
  }
}
