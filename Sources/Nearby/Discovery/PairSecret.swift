import NearbyPlatform

/// 32 bytes that only two devices can know. Each use takes a key of its own from it, through `key(for:)`.
///
/// It comes from Diffie-Hellman between the two identity keys. Each side therefore computes it alone, from
/// the certificate of any connection, and no crash or crossed connection can leave the two with different
/// secrets.
package struct PairSecret: Hashable, Sendable {
  package let bytes: [UInt8]

  /// Nil unless there are 32 bytes.
  package init?(bytes: [UInt8]) {
    guard bytes.count == 32 else { return nil }
    self.bytes = bytes
  }

  /// Nil unless both keys are on one elliptic curve, as all that `Identity` generates are.
  init?(between identity: Identity, and other: Certificate) {
    let ids: [UInt8] = [identity.id, PeerID(of: other)].sorted().flatMap(\.bytes)
    guard let value = try? identity.credentials.agreement(with: other),
      let bytes = try? hkdf(value, info: Array("nearby pair secret 1".utf8) + ids)
    else { return nil }
    self.init(bytes: bytes)
  }

  /// 32 bytes that say nothing about the secret, or about the key for another purpose.
  package func key(for purpose: String) throws(TLSError) -> [UInt8] {
    try hkdf(bytes, info: Array(purpose.utf8))
  }
}

extension Session {
  /// The secret that this node shares with a member. Nil if the member has left, or has another kind of key.
  package func pairSecret(with peer: Peer) -> PairSecret? {
    loop.locked { core.membership(to: peer)?.connection?.certificates.first }
      .flatMap { PairSecret(between: core.node.configuration.identity, and: $0) }
  }
}
