import NearbyPlatform
import NearbyWire

/// The ten bytes that a node broadcasts, which is all that a Bluetooth LE advertisement has room for.
///
/// They say where the node listens, and identify its *description*: the TXT record that it would publish on a
/// network. A browser fetches each description once, so names, tags and `info` work as they do there.
struct BluetoothAdvertisement: Hashable, Sendable {
  /// The service UUID under which every node broadcasts.
  static let uuid: String = "6e656172-6279-4f6e-8c1d-5be2a7f0c3d9"
  private static let version: UInt8 = 1
  private static let size: Int = 10

  /// The version, the PSM, two bytes of the service type's digest, and six of the description's.
  let bytes: [UInt8]

  init(of record: ServiceRecord, psm: UInt8) {
    bytes =
      [Self.version, psm] + Self.digest(ofType: record.type)
      + sha256(Self.description(of: record.text)).prefix(6)
  }

  /// Returns nil unless `bytes` is the advertisement of a node of the service `type`.
  init?(bytes: [UInt8], type: String) {
    guard bytes.count == Self.size, bytes[0] == Self.version, Array(bytes[2..<4]) == Self.digest(ofType: type)
    else { return nil }
    self.bytes = bytes
  }

  var psm: UInt8 { bytes[1] }

  /// Encodes a TXT record's strings, each after its length.
  static func description(of text: [[UInt8]]) -> [UInt8] {
    var writer = ByteWriter()
    for string in text { writer.blob(string) }
    return writer.bytes
  }

  /// Decodes a description into a TXT record's strings.
  static func text(in description: [UInt8]) throws -> [[UInt8]] {
    try ByteReader.reading(description) { reader in
      var text: [[UInt8]] = []
      while !reader.isAtEnd { text.append(try reader.blob(atMost: Advertisement.pairBytes)) }
      return text
    }
  }

  private static func digest(ofType type: String) -> [UInt8] { Array(sha256(Array(type.utf8)).prefix(2)) }
}
