import FerryHome
import FerryKit
import NearbyPlatform

/// The ID of a LocalSend device: the SHA-256 of its whole TLS certificate. Discovery, sending and receiving
/// compute it from a handshake, and never take it from a device's JSON.
struct Fingerprint: Hashable, Sendable {
  /// The digest as 64 upper-case hexadecimal digits.
  let text: String

  init(certificate: [UInt8]) { text = hexadecimal(sha256(certificate)).uppercased() }

  init(_ id: DeviceID) { text = id.text }

  var id: DeviceID { DeviceID(kind: .localsend, text: text) }
}
