import FerryHome
import FerryKit
import NearbyPlatform

/// A LocalSend device's identity: the SHA-256 of its whole certificate.
struct Fingerprint: Hashable, Sendable {
  /// 64 upper-case hexadecimal digits.
  let text: String

  init(certificate: [UInt8]) { text = hexadecimal(sha256(certificate)).uppercased() }

  init(_ id: DeviceID) { text = id.text }

  var id: DeviceID { DeviceID(kind: .localsend, text: text) }
}
