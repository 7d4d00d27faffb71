import FerryHome
import NearbyPlatform
import NearbyResources

/// Names one transfer from the drop to the history. Both devices work out the same one, so it is never sent.
package struct TransferID: Hashable, Sendable, CustomStringConvertible {
  let value: UInt64

  var bytes: [UInt8] { withUnsafeBytes(of: value.bigEndian, Array.init) }

  /// The digits that users see and type.
  package var description: String { hexadecimal(bytes.prefix(HomeLimits.transferIDBytes)) }
}

extension TransferID {
  static var random: TransferID { TransferID(value: .random(in: .min ... .max)) }

  /// The digest is cryptographic, so that no device can choose a resource that has another's ID.
  init(of resource: ResourceID, from sender: DeviceID, to receiver: DeviceID) {
    let digest: [UInt8] = sha256(resource.bytes + sender.text.utf8 + [0] + receiver.text.utf8)
    value = digest.prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
  }
}
