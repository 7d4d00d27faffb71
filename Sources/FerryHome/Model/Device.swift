import Nearby
import NearbyBluetooth
import NearbyPlatform

/// Another device: its ID, its name, and whether this device trusts it.
///
/// `Store` keeps the trusted and blocked devices, and events and statuses carry copies. The initialiser
/// escapes and truncates the name, so a name that a stranger chose is safe to print.
package struct Device: Hashable, Sendable, Codable {
  /// Whether the user has trusted a device, blocked it, or done neither.
  package enum Standing: String, Sendable, Codable { case trusted, blocked, stranger }
  /// The properties that cross the control socket. Each command reads the rules, groups and former keys from
  /// the store itself.
  private enum CodingKeys: CodingKey { case id, name, standing, address, rememberedAddresses }

  package let id: DeviceID
  /// The device's name, escaped for printing. The user chose or confirmed the name of a trusted device. Any
  /// other device chose its own name.
  package var name: String
  package var standing: Standing
  /// The address given to `ferry trust --address`.
  package var address: String?
  /// The addresses at which the device was reached before, newest first.
  package var rememberedAddresses: [String] = []
  /// The rules that `ferry device` has set. Only a trusted device has rules, groups or former keys.
  package var rules = DeviceRules()
  package var groups: [String] = []
  /// The keys that this device's key has replaced, newest first. Items that are queued for a former key go to
  /// this device.
  package var formerKeys: [DeviceID] = []

  package init(id: DeviceID, name: String, standing: Standing = .stranger, address: String? = nil) {
    self.id = id
    self.name = String(printable(name).unicodeScalars.prefix(HomeLimits.shownNameLength))
    self.standing = standing
    self.address = address
  }

  package var isTrusted: Bool { standing == .trusted }

  /// The name to show to the user. For a device that is not trusted, it starts with "unpaired", "blocked" or
  /// "guest", so that neither truncation nor a misleading name can hide that warning.
  package var label: String {
    if isTrusted { return name }
    if id.kind == .anonymous { return name == id.short ? "guest \(name)" : "guest \"\(name)\" (\(id.short))" }
    let warning: String = standing == .blocked ? "blocked" : "unpaired"
    // A device that was named by its ID has no other name until it answers.
    return name == id.short ? "\(warning) device \(name)" : "\(warning) \"\(name)\" (\(id.short))"
  }

  /// The word that names this device in a shell command: its quoted name if it is trusted, and otherwise its
  /// short ID.
  package var operand: String { isTrusted ? name.asShellWord : id.short }

  /// The addresses to dial: first the address that the user gave, then the remembered addresses.
  package var addresses: [String] {
    (address.map { [$0] } ?? []) + rememberedAddresses.filter { $0 != address }
  }

  package func isNamed(_ typed: String) -> Bool { name.lowercased() == typed.lowercased() }
}

/// A device and its addresses, as discovery or the list of known devices reports them. `ferry peers` and the
/// picker list sightings. The ID is unverified until a handshake proves the key.
package struct Sighting: Hashable, Sendable, Codable {
  package var device: Device
  /// The device's addresses, each as `HOST:PORT`.
  package var addresses: [String]
  /// Whether discovery sees the device. It is false for a known device that did not answer.
  package var isNearby: Bool

  package init(device: Device, addresses: [String], isNearby: Bool = true) {
    self.device = device
    self.addresses = addresses
    self.isNearby = isNearby
  }

  /// Where the device is, for a list: its first address on a network, or else "Bluetooth". It is nil if the
  /// device has no address.
  package var place: String? {
    addresses.first { !Address.isBluetooth($0) } ?? (addresses.isEmpty ? nil : "Bluetooth")
  }
}
