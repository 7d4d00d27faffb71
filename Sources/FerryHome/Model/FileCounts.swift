/// The numbers of files that a finished transfer sent, found already present and left out. Symlinks count as
/// files, and folders do not.
package struct FileCounts: Hashable, Sendable, Codable {
  package var sent: Int
  /// The number of files that the receiver already had.
  package var identical: Int
  /// The number of files that were excluded, unreadable, or not accepted by the receiver.
  package var leftOut: Int
  /// The number of folders that were left out. An excluded folder is not scanned, so its files cannot be
  /// counted.
  package var foldersLeftOut: Int

  package init(sent: Int = 0, identical: Int = 0, leftOut: Int = 0, foldersLeftOut: Int = 0) {
    self.sent = sent
    self.identical = identical
    self.leftOut = leftOut
    self.foldersLeftOut = foldersLeftOut
  }

  /// A phrase such as `6 already there` for each count, other than `sent`, that is above zero.
  package var exceptions: [String] {
    let parts: [(count: Int, words: String)] = [
      (identical, "\(identical) already there"), (leftOut, "\(leftOut) left out"),
      (foldersLeftOut, "\(counted(foldersLeftOut, "folder")) left out"),
    ]
    return parts.filter { $0.count > 0 }.map(\.words)
  }

  package var json: JSONObject {
    ["sent": sent, "identical": identical, "leftOut": leftOut, "foldersLeftOut": foldersLeftOut]
  }

  package mutating func add(_ other: FileCounts) {
    sent += other.sent
    identical += other.identical
    leftOut += other.leftOut
    foldersLeftOut += other.foldersLeftOut
  }
}
