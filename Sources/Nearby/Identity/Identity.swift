import FoundationEssentials
import NearbyPlatform

/// A private key and its certificate chain, with which a node proves its ID in the TLS handshake.
///
/// An application passes one in `Node.Configuration`. Keep the same identity between runs, so that peers
/// recognise the device.
public struct Identity: Sendable {
  /// The ID by which peers know this identity.
  public let id: PeerID
  package let credentials: Credentials

  private init(_ source: String, advice: String = "", _ make: () throws -> Credentials) throws(NearbyError) {
    do {
      credentials = try make()
    } catch {
      throw NearbyError(.identity, "cannot use \(source): \(error).\(advice)")
    }
    id = PeerID(of: credentials.certificate)
  }

  /// Creates an identity from an unencrypted private key and its X.509 certificate chain in PEM, with the
  /// key's own certificate first. Throws `.identity` if they cannot be used.
  public init(keyPEM: String, chainPEM: String) throws(NearbyError) {
    try self.init(pem: Data("\(keyPEM)\n\(chainPEM)".utf8))
  }

  /// Restores an identity from the bytes of its `pem` property. Throws `.identity` if they cannot be used.
  public init(pem: Data) throws(NearbyError) {
    try self.init("the given identity") { try Credentials(pem: Array(pem)) }
  }

  /// The unencrypted private key and its certificates in PEM, for storing in a keyring. Whoever has these
  /// bytes can impersonate the identity.
  public var pem: Data { Data(credentials.keyPEM + credentials.chainPEM) }

  /// Generates a P-256 key with a self-signed certificate, and does not store it. Throws `.identity` if the
  /// key cannot be made.
  public static func generate() throws(NearbyError) -> Identity {
    try Identity("a new identity") { try Credentials.generate() }
  }

  /// Loads the identity in the PEM file at `path`. If the file is missing, it is created with mode 0600,
  /// along with its folders.
  ///
  /// Processes that race to create the file all get the same identity. Throws `.identity` if the file cannot
  /// be read or written, or is damaged. A damaged file is never replaced.
  public static func stored(at path: LocalPath) throws(NearbyError) -> Identity {
    let advice: String = " Repair or restore it; removing it makes a new identity that peers must trust anew."
    return try Identity("the identity in \(path)", advice: advice) { try Credentials.stored(at: path) }
  }
}
