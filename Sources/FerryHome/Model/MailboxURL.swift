import Nearby
import NearbyPlatform

/// The address of a mailbox server, `ws://HOST[:PORT]/PATH` or the same with `wss://`. It is the value of the
/// setting `mailbox-server`. Its parts are printable ASCII without spaces, so they are safe in a request.
package struct MailboxURL: Hashable, Sendable, CustomStringConvertible {
  package let isSecure: Bool
  package let address: Address
  package let path: String

  package init(isSecure: Bool, address: Address, path: String) {
    self.isSecure = isSecure
    self.address = address
    self.path = path
  }

  /// Returns nil unless `text` is such a URL. Without a path, it gets the one that all mailbox servers use.
  package init?(_ text: String) {
    let parts: [Substring] = trimmed(text).split(separator: "://", maxSplits: 1)
    guard parts.count == 2, ["ws", "wss"].contains(parts[0].lowercased()),
      parts[1].utf8.allSatisfy({ isPrintableASCII($0) && $0 != UInt8(ascii: " ") })
    else { return nil }
    let isSecure: Bool = parts[0].lowercased() == "wss"
    let authority: Substring = parts[1].prefix { $0 != "/" }
    let path = String(parts[1].dropFirst(authority.count))
    guard let address = try? Address(authority.lowercased(), defaultPort: isSecure ? 443 : 80),
      address.mediumPlace == nil
    else { return nil }
    self.init(isSecure: isSecure, address: address, path: path.count > 1 ? path : "/v1")
  }

  package var description: String { "\(isSecure ? "wss" : "ws")://\(address)\(path)" }
}

extension ValueFormat<MailboxURL> {
  static let mailboxURL = ValueFormat(
    "a URL such as ws://HOST:4000/v1", write: { SettingValue($0.description) },
    read: { $0.word.flatMap(MailboxURL.init) })
}

extension ValueFormat<Address> {
  /// The format of a transit relay's address. It also accepts `tcp:HOST:PORT`, as other clients write it.
  static let relayAddress = ValueFormat(
    "an address such as HOST:4001", write: { SettingValue($0.description) },
    read: { value in
      let text: String = trimmed(value.word ?? "").lowercased()
      let address: Address? = try? Address(String(text.trimmingPrefix("tcp://").trimmingPrefix("tcp:")))
      return address?.mediumPlace == nil ? address : nil
    })
}

extension Address {
  /// The name of the `Medium` that connects through the mailbox server.
  package static let wormhole: String = "wormhole"

  /// Creates the address at which a device with the rule `--anywhere` is dialled when it is not nearby.
  package init(anywhere device: DeviceID) { self.init(medium: Self.wormhole, place: device.short) }
}
