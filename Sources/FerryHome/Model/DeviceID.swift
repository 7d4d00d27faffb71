import NearbyPlatform

/// The identity of a device on any transport. It is derived from the device's key, unless the kind is
/// `anonymous`. The store, the transfers' records and the events all identify devices by this value, because
/// a name is only a label.
package struct DeviceID: Hashable, Sendable, Codable, CustomStringConvertible {
  /// The transport that a device uses, which decides the meaning of `DeviceID.text`.
  package enum Kind: String, Sendable, Codable {
    /// Another Ferry, whose `text` is the ID that `ferry id` prints.
    case native
    /// A LocalSend app, whose `text` is its certificate's SHA-256 as 64 upper-case hex digits.
    case localsend
    /// A device without a key, such as a browser, whose `text` is its address or its visitor code. Such a
    /// device is never trusted.
    case anonymous
  }

  package let kind: Kind
  package let text: String

  package init(kind: Kind, text: String) {
    self.kind = kind
    self.text = text
  }

  /// The ID as a user types it in a command.
  package var description: String { kind == .localsend ? "localsend:\(text)" : printable(text) }

  /// The first few characters of the ID, which are enough to tell devices apart and to name a known device in
  /// a command. An anonymous device's ID is not shortened.
  package var short: String {
    kind == .anonymous ? description : String(compact.prefix(HomeLimits.shortIDLength))
  }

  /// Returns whether `typed` is this ID, or a prefix of it that has at least `HomeLimits.shortIDLength`
  /// characters. Letter case and dashes are ignored.
  package func starts(with typed: String) -> Bool {
    let prefix: String = Self.compacted(typed)
    return prefix.count >= HomeLimits.shortIDLength && compact.lowercased().hasPrefix(prefix.lowercased())
  }

  private var compact: String { Self.compacted(text) }
  private static func compacted(_ text: String) -> String { text.filter { $0 != "-" } }
}
