import NearbyPlatform

/// Where in the inbox a device's transfers go when they are kept apart from other devices'.
///
/// A stranger chooses its own name, so its folder lies inside one that no trusted device can have.
package enum SenderFolder {
  private static let strangers: String = "Unpaired"
  private static let reserved: Set<String> = [strangers.lowercased(), "replaced"]
  /// Leaves room for an ID within the 255 bytes of a file's name.
  private static let nameBytes: Int = 100

  /// The names of the folders on the way, outermost first.
  package static func path(for sender: Device) -> [String] {
    let name: String = harmless(sender.name)
    if sender.isTrusted, name == sender.name, !reserved.contains(name.lowercased()) { return [name] }
    return (sender.isTrusted ? [] : [strangers]) + ["\(name) (\(harmless(sender.id.short)))"]
  }

  /// A name that any disk takes as it is, and that is not hidden, `.` or `..`.
  private static func harmless(_ name: String) -> String {
    var scalars: [Unicode.Scalar] = name.unicodeScalars.map {
      "/\\:*?\"<>|".unicodeScalars.contains($0) ? "-" : $0
    }
    if scalars.first == "." { scalars[0] = "-" }
    if scalars.last == "." { scalars[scalars.count - 1] = "-" }
    var plain = String(String.UnicodeScalarView(scalars))
    while plain.utf8.count > nameBytes { plain.unicodeScalars.removeLast() }
    return plain.isEmpty ? "device" : plain
  }
}
