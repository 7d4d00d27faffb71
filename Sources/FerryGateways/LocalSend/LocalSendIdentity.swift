import FerryHome
import FerryKit
import NearbyPlatform

/// This device as LocalSend knows it. The certificate is separate from Ferry's own because RSA is the
/// only kind that the apps themselves use.
struct LocalSendIdentity: Sendable {
  /// Every Ferry that only looks around has this name, so it tells none from another.
  private static let passingName: String = "Ferry"

  private let name: Locked<String>
  /// The key and the certificate.
  let pem: String
  let fingerprint: Fingerprint
  /// That of the stored certificate, which a passing identity knows only so as not to list its own home.
  let lastingFingerprint: Fingerprint

  var isPassing: Bool { fingerprint != lastingFingerprint }

  /// Loads it, or makes it on first use. Blocks. `name` is for an owner that may change it later.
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
    self.init(credentials, name: name ?? Locked(settings.name), lasting: nil)
  }

  /// A new identity for looking around, which is stored nowhere and shows nothing of `lasting`. Blocks.
  init(passingFor lasting: LocalSendIdentity) throws {
    self.init(
      try Credentials.generate(.rsa2048), name: Locked(Self.passingName), lasting: lasting.fingerprint)
  }

  private init(_ credentials: Credentials, name: Locked<String>, lasting: Fingerprint?) {
    self.name = name
    pem = String(decoding: credentials.keyPEM + credentials.chainPEM, as: UTF8.self)
    fingerprint = Fingerprint(certificate: credentials.certificate.encoded)
    lastingFingerprint = lasting ?? fingerprint
  }

  func info(port: UInt16) -> DeviceInfo {
    DeviceInfo(name: name.withLock { $0 }, fingerprint: fingerprint, port: port)
  }
}
