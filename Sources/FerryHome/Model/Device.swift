import NearbyPlatform

/// What a device proved about itself: its key, or nothing.
package struct DeviceID: Hashable, Sendable, Codable, CustomStringConvertible {
  package enum Kind: String, Sendable, Codable {
    /// Another Ferry. The text is the ID that `ferry id` prints.
    case native
    /// A LocalSend app. The text is its certificate's SHA-256, as 64 upper-case hex digits.
    case localsend
    /// A party without a key, such as a browser. The text is its address or a visitor's code; it is never trusted.
    case anonymous
  }

  package let kind: Kind
  package let text: String

  package init(kind: Kind, text: String) {
    self.kind = kind
    self.text = text
  }

  /// The form that commands take.
  package var description: String { kind == .localsend ? "localsend:\(text)" : printable(text) }

  /// Enough to tell devices apart by eye, and to name a known one in a command.
  package var short: String {
    kind == .anonymous ? description : String(compact.prefix(HomeLimits.shortIDLength))
  }

  /// Whether `typed` is this ID or a long enough start of it, in any case and with or without dashes.
  package func starts(with typed: String) -> Bool {
    let prefix: String = Self.compacted(typed)
    return prefix.count >= HomeLimits.shortIDLength && compact.lowercased().hasPrefix(prefix.lowercased())
  }

  private var compact: String { Self.compacted(text) }
  private static func compacted(_ text: String) -> String { text.filter { $0 != "-" } }
}

/// Another device, and how this one regards it.
package struct Device: Hashable, Sendable, Codable {
  package enum Standing: String, Sendable, Codable { case trusted, blocked, stranger }
  /// The rest stays in the store, where each command reads it for itself.
  private enum CodingKeys: CodingKey { case id, name, standing, address, rememberedAddresses }

  package let id: DeviceID
  /// Printable. Our user chose or confirmed it if the device is trusted; otherwise the device chose it.
  package var name: String
  package var standing: Standing
  /// The address given to `ferry trust --address`.
  package var address: String?
  /// Where it was reached before, newest first.
  package var rememberedAddresses: [String] = []
  /// Only a trusted device has rules, groups or former keys.
  package var rules = DeviceRules()
  package var groups: [String] = []
  /// The keys that it replaced, newest first. What waits for one of those goes to this one.
  package var formerKeys: [DeviceID] = []

  package init(id: DeviceID, name: String, standing: Standing = .stranger, address: String? = nil) {
    self.id = id
    self.name = String(printable(name).unicodeScalars.prefix(HomeLimits.shownNameLength))
    self.standing = standing
    self.address = address
  }

  package var isTrusted: Bool { standing == .trusted }

  /// The name to show. The warning comes first, so that no cut or chosen name can hide it.
  package var label: String {
    if isTrusted { return name }
    if id.kind == .anonymous { return name == id.short ? "guest \(name)" : "guest \"\(name)\" (\(id.short))" }
    let warning: String = standing == .blocked ? "blocked" : "unpaired"
    // A device that was named by its ID has no other name until it answers.
    return name == id.short ? "\(warning) device \(name)" : "\(warning) \"\(name)\" (\(id.short))"
  }

  /// How to name it in a command.
  package var operand: String { isTrusted ? name.asShellWord : id.short }

  /// Every address worth trying, best first.
  package var addresses: [String] {
    (address.map { [$0] } ?? []) + rememberedAddresses.filter { $0 != address }
  }

  package func isNamed(_ typed: String) -> Bool { name.lowercased() == typed.lowercased() }
}

/// A device as discovery, or the list of known devices, describes it. Its ID is only a claim until a handshake.
package struct Sighting: Hashable, Sendable, Codable {
  package var device: Device
  /// Each as `HOST:PORT`.
  package var addresses: [String]
  /// False for a known device that did not answer.
  package var isNearby: Bool

  package init(device: Device, addresses: [String], isNearby: Bool = true) {
    self.device = device
    self.addresses = addresses
    self.isNearby = isNearby
  }
}
