import FerryHome
import FerryKit
import NearbyPlatform

/// The name and TLS certificate with which this device appears to LocalSend devices. `LocalSendServer` and
/// `RemoteDevice` present it. It is separate from Ferry's own identity, because the apps use only RSA.
///
/// The stored identity is kept in the state folder, and is used to send and receive. A temporary ("passing")
/// identity is used only to search for devices, so that a search does not reveal who is searching.
struct LocalSendIdentity: Sendable {
  /// The name of every temporary identity. It is the same on every machine, so that it identifies none.
  private static let temporaryName: String = "Ferry"

  private let name: Locked<String>
  /// The private key and the certificate, in PEM format.
  let pem: String
  let fingerprint: Fingerprint
  /// The fingerprint of this home's stored identity. A temporary identity keeps it only so that a search does
  /// not list this home's own receiver.
  let lastingFingerprint: Fingerprint

  var isPassing: Bool { fingerprint != lastingFingerprint }

  /// Loads the stored identity, or creates it on first use. This call blocks. A caller that may rename the
  /// device later passes its own `name`.
  init(_ settings: Settings, name: Locked<String>? = nil) throws {
    let path: LocalPath = settings.state.appending("localsend.pem")
    let credentials: Credentials
    do {
      credentials = try Credentials.stored(at: path, kind: .rsa2048)
    } catch {
      throw FerryError(
        .failed,
        "cannot use the LocalSend certificate in \(path): \(error). Restore it, or remove it to make a new one."
      )
    }
    self.init(credentials, name: name ?? Locked(settings.name), stored: nil)
  }

  /// Generates a temporary identity, which is never saved and reveals nothing about `stored`. This call
  /// blocks.
  init(passingFor stored: LocalSendIdentity) throws {
    self.init(
      try Credentials.generate(.rsa2048), name: Locked(Self.temporaryName), stored: stored.fingerprint)
  }

  private init(_ credentials: Credentials, name: Locked<String>, stored: Fingerprint?) {
    self.name = name
    pem = String(decoding: credentials.keyPEM + credentials.chainPEM, as: UTF8.self)
    fingerprint = Fingerprint(certificate: credentials.certificate.encoded)
    lastingFingerprint = stored ?? fingerprint
  }

  func info(port: UInt16) -> DeviceInfo {
    DeviceInfo(name: name.withLock { $0 }, fingerprint: fingerprint, port: port)
  }
}
