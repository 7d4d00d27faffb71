import NearbyPlatform
import NearbyPlatformBus

/// The address of a Bluetooth LE adapter.
struct BluetoothAddress: Hashable, Sendable {
  enum Kind: String, Sendable { case `public`, random }

  /// The six bytes, in the order in which they are written.
  let bytes: [UInt8]
  let kind: Kind
}

extension BluetoothAddress {
  init?(_ text: some StringProtocol, kind: some StringProtocol) {
    let parts: [String] = text.split(separator: ":").map { String($0) }
    bytes = parts.compactMap { $0.count == 2 && $0.allSatisfy(\.isHexDigit) ? UInt8($0, radix: 16) : nil }
    guard parts.count == 6, bytes.count == 6, let kind = Kind(rawValue: String(kind)) else { return nil }
    self.kind = kind
  }

  /// Reads the address among the properties of one of BlueZ's adapters or devices.
  init?(of properties: BusValue) {
    self.init(properties["Address"]?.text ?? "", kind: properties["AddressType"]?.text ?? "public")
  }
}

/// Where a node listens on Bluetooth. It is written as `00:1a:7d:da:71:13/public/128`, after `bluetooth=`.
struct BluetoothPlace: Hashable, Sendable, CustomStringConvertible {
  let address: BluetoothAddress
  /// The number of the L2CAP service, which is to L2CAP what a port is to TCP.
  let psm: UInt8

  var description: String {
    "\(address.bytes.map { hexadecimal([$0]) }.joined(separator: ":"))/\(address.kind.rawValue)/\(psm)"
  }
}

extension BluetoothPlace {
  init?(_ text: String) {
    let parts: [Substring] = text.split(separator: "/")
    guard parts.count == 3, let address = BluetoothAddress(parts[0], kind: parts[1]),
      let psm = UInt8(parts[2])
    else { return nil }
    self.init(address: address, psm: psm)
  }
}
