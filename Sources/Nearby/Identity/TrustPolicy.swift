import FoundationEssentials
import NearbyPlatform

/// The certificates that a peer presented in the TLS handshake, as passed to `TrustPolicy.custom`.
///
/// The peer has proved that it holds the first certificate's key. Nothing else about the chain has been
/// checked.
public struct PeerCertificates: Sendable {
  /// The digest of the first certificate's key.
  public let id: PeerID
  /// The X.509 certificates in DER, with the peer's own first.
  public let chain: [Data]

  /// Creates a value for testing a trust callback.
  public init(id: PeerID, chain: [Data]) {
    self.id = id
    self.chain = chain
  }
}

/// The rule for which keys a node connects with, set in `Node.Configuration.trust`.
///
/// The policy applies to both incoming and outgoing connections, before the node sends its name.
public struct TrustPolicy: Sendable, CustomStringConvertible {
  private enum Rule {
    case any
    case pinned(Set<PeerID>)
    case custom(@Sendable (PeerCertificates) async -> Bool)
  }

  private let rule: Rule

  /// Trusts every key that is not blocked. Invitations must still be accepted.
  public static let any = TrustPolicy(rule: .any)

  /// Returns a policy that trusts only the keys with these IDs.
  public static func pinned(_ ids: Set<PeerID>) -> TrustPolicy { TrustPolicy(rule: .pinned(ids)) }

  /// Returns a policy that calls `decide` for every connection, including reconnections.
  ///
  /// The handshake times out after ten seconds, so `decide` should not wait for a person. Ask people when the
  /// invitation arrives instead.
  public static func custom(_ decide: @escaping @Sendable (PeerCertificates) async -> Bool) -> TrustPolicy {
    TrustPolicy(rule: .custom(decide))
  }

  /// The kind of policy, with the short IDs of any pinned keys.
  public var description: String {
    switch rule {
    case .any: "any"
    case .pinned(let ids): "pinned(\(ids.sorted().map(\.short).joined(separator: ", ")))"
    case .custom: "custom"
    }
  }

  /// Returns whether `id` is trusted, or nil if only the custom callback can decide.
  func verdict(on id: PeerID) -> Bool? {
    switch rule {
    case .any: true
    case .pinned(let ids): ids.contains(id)
    case .custom: nil
    }
  }

  /// Returns whether the policy is `pinned` and lists `id`. It is false for `any` and `custom`, even if they
  /// trust the key.
  func pins(_ id: PeerID) -> Bool {
    guard case .pinned(let ids) = rule else { return false }
    return ids.contains(id)
  }

  func allows(_ id: PeerID, chain: [Certificate]) async -> Bool {
    guard case .custom(let decide) = rule else { return verdict(on: id) == true }
    return await decide(PeerCertificates(id: id, chain: chain.map { Data($0.encoded) }))
  }
}
