import FerryHome
import NearbyPlatform
import NearbyResources

/// The identifier of one transfer, which records, events, steering commands and the history all use.
///
/// Both devices derive the same ID from the resource ID and their two keys, so the ID is never sent.
package struct TransferID: Hashable, Sendable, CustomStringConvertible {
  let value: UInt64

  var bytes: [UInt8] { withUnsafeBytes(of: value.bigEndian, Array.init) }

  /// The shortened hexadecimal form that users see and type.
  package var description: String { hexadecimal(bytes.prefix(HomeLimits.transferIDBytes)) }
}

extension TransferID {
  static var random: TransferID { TransferID(value: .random(in: .min ... .max)) }

  /// Derives the ID of a resource's transfer. The digest is cryptographic, so a device cannot choose a
  /// resource ID that collides with another transfer.
  init(of resource: ResourceID, from sender: DeviceID, to receiver: DeviceID) {
    let digest: [UInt8] = sha256(resource.bytes + sender.text.utf8 + [0] + receiver.text.utf8)
    value = digest.prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
  }
}
