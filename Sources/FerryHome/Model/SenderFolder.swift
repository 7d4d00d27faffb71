import NearbyPlatform

/// The naming of the folder that each sender gets in the inbox when the setting `by-sender` is on. `Inboxes`
/// uses it to place incoming items.
///
/// A stranger chooses its own name, so its folder includes its ID and lies inside `Unpaired`. No trusted
/// device can have that folder.
package enum SenderFolder {
  private static let strangers: String = "Unpaired"
  private static let reserved: Set<String> = [strangers.lowercased(), "replaced"]
  /// The most bytes of a device's name in its folder's name. The limit leaves room for an ID within the 255
  /// bytes of a file name.
  private static let nameBytes: Int = 100

  /// Returns the path of `sender`'s folder relative to the inbox, as folder names with the outermost first.
  package static func path(for sender: Device) -> [String] {
    let name: String = sanitized(sender.name)
    if sender.isTrusted, name == sender.name, !reserved.contains(name.lowercased()) { return [name] }
    return (sender.isTrusted ? [] : [strangers]) + ["\(name) (\(sanitized(sender.id.short)))"]
  }

  /// Returns `name` in a form that any file system accepts unchanged, and that is not hidden, `.` or `..`.
  private static func sanitized(_ name: String) -> String {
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
