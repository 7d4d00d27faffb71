import FerryHome
import Nearby
import NearbyPlatform

/// The name and the WPA2 passphrase of a hotspot. The passphrase goes only to NetworkManager, over D-Bus, and
/// to the user who asked for the hotspot.
package struct HotspotKey: Equatable, Sendable {
  private static let prefix: String = "ferry-"
  /// The letters that are hard to misread. Fifteen of them hold 67 bits.
  private static let letters: [Character] = Array("abcdefghjkmnpqrstuvwxyz")

  package let name: String
  package let passphrase: String

  package static func random() -> HotspotKey {
    HotspotKey(from: (0..<32).map { _ in .random(in: 0 ... .max) })
  }

  /// Derives the key of a hotspot between two paired devices. So it is never sent, and a device can make the
  /// other join no network but theirs. `nonces` has one number from each, which makes every key new.
  package init(sharing secret: PairSecret, nonces: [UInt64]) throws {
    self.init(
      from: try secret.key(for: "ferry hotspot 1 \(nonces.sorted().map(String.init).joined(separator: " "))"))
  }

  /// Creates the key that a user has typed. Spaces around the passphrase are dropped, and Ferry's own names
  /// and passphrases may have capitals.
  package init(name: String, typed: String) throws(FerryError) {
    let isFerrys: Bool = Self.isFerrys(name.lowercased())
    self.name = isFerrys ? name.lowercased() : name
    passphrase = isFerrys ? trimmed(typed).lowercased() : trimmed(typed)
    try Self.check(name: name)
    guard (8...63).contains(passphrase.utf8.count) else {
      throw FerryError(.usage, "a Wi-Fi passphrase has 8 to 63 characters.")
    }
  }

  private init(from bytes: [UInt8]) {
    name = Self.prefix + hexadecimal(bytes.prefix(3))
    var number: UInt128 = bytes.suffix(16).reduce(0) { $0 << 8 | UInt128($1) }
    func nextLetter() -> Character {
      defer { number /= UInt128(Self.letters.count) }
      return Self.letters[Int(number % UInt128(Self.letters.count))]
    }
    passphrase = (0..<3).map { _ in String((0..<5).map { _ in nextLetter() }) }.joined(separator: "-")
  }

  package static func check(name: String) throws(FerryError) {
    guard (1...32).contains(name.utf8.count) else {
      throw FerryError(
        .usage, "\"\(printable(name))\" cannot be a Wi-Fi network's name, which has 1 to 32 bytes.")
    }
  }

  /// The text of the QR code by which a phone joins. Ferry's own keys have no character that needs escaping.
  package var qrText: String { "WIFI:T:WPA;S:\(name);P:\(passphrase);;" }

  private static func isFerrys(_ name: String) -> Bool {
    name.hasPrefix(prefix) && name.count == prefix.count + 6 && name.suffix(6).allSatisfy(\.isHexDigit)
  }
}
