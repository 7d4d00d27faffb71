import FoundationEssentials
import NearbyPlatform

/// What a peer presented in the TLS handshake. It has proved that it holds the first certificate's key;
/// nothing else about the chain has been checked.
public struct PeerCertificates: Sendable {
  /// The digest of the first certificate's key.
  public let id: PeerID
  /// X.509 certificates in DER, the peer's own first.
  public let chain: [Data]

  /// Certificates from their parts, for testing a trust callback.
  public init(id: PeerID, chain: [Data]) {
    self.id = id
    self.chain = chain
  }
}

/// Which keys a node will talk to. It applies in both directions, before the node gives its name.
public struct TrustPolicy: Sendable, CustomStringConvertible {
  private enum Rule {
    case any
    case pinned(Set<PeerID>)
    case custom(@Sendable (PeerCertificates) async -> Bool)
  }

  private let rule: Rule

  /// Every key that is not blocked. Invitations still have to be accepted.
  public static let any = TrustPolicy(rule: .any)

  /// Only these keys.
  public static func pinned(_ ids: Set<PeerID>) -> TrustPolicy { TrustPolicy(rule: .pinned(ids)) }

  /// Asks `decide` for every connection, reconnections included. The other side waits ten seconds for a
  /// dialling node's answer, so put questions for people in the invitation instead.
  public static func custom(_ decide: @escaping @Sendable (PeerCertificates) async -> Bool) -> TrustPolicy {
    TrustPolicy(rule: .custom(decide))
  }

  /// The kind of rule.
  public var description: String {
    switch rule {
    case .any: "any"
    case .pinned(let ids): "pinned(\(ids.sorted().map(\.short).joined(separator: ", ")))"
    case .custom: "custom"
    }
  }

  /// The answer, if it needs no callback.
  func verdict(on id: PeerID) -> Bool? {
    switch rule {
    case .any: true
    case .pinned(let ids): ids.contains(id)
    case .custom: nil
    }
  }

  func pins(_ id: PeerID) -> Bool { if case .pinned(let ids) = rule { ids.contains(id) } else { false } }

  func allows(_ id: PeerID, chain: [Certificate]) async -> Bool {
    guard case .custom(let decide) = rule else { return verdict(on: id) == true }
    return await decide(PeerCertificates(id: id, chain: chain.map { Data($0.encoded) }))
  }
}
