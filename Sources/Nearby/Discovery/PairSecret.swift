import NearbyPlatform

/// A 32-byte secret that only two devices can know. Ferry stores one for each trusted device, and each use
/// derives its own key from it with `key(for:)`.
///
/// The secret comes from Diffie-Hellman between the two identity keys. Each side therefore computes it alone,
/// from the certificate of any connection, and no crash or crossed connection can leave the two with
/// different secrets.
package struct PairSecret: Hashable, Sendable {
  package let bytes: [UInt8]

  /// Returns nil unless `bytes` has exactly 32 elements.
  package init?(bytes: [UInt8]) {
    guard bytes.count == 32 else { return nil }
    self.bytes = bytes
  }

  /// Derives the secret. Returns nil unless both keys are on the same elliptic curve, as all generated
  /// identities are.
  init?(between identity: Identity, and other: Certificate) {
    let ids: [UInt8] = [identity.id, PeerID(of: other)].sorted().flatMap(\.bytes)
    guard let value = try? identity.credentials.agreement(with: other),
      let bytes = try? hkdf(value, info: Array("nearby pair secret 1".utf8) + ids)
    else { return nil }
    self.init(bytes: bytes)
  }

  /// Derives a 32-byte key for `purpose`. The key reveals nothing about the secret or about other keys.
  package func key(for purpose: String) throws(TLSError) -> [UInt8] {
    try hkdf(bytes, info: Array(purpose.utf8))
  }
}

extension Session {
  /// Returns the secret that this node shares with `peer`, or nil if the peer is not connected or has another
  /// kind of key.
  package func pairSecret(with peer: Peer) -> PairSecret? {
    loop.locked { core.membership(to: peer)?.connection?.certificates.first }
      .flatMap { PairSecret(between: core.node.configuration.identity, and: $0) }
  }
}
