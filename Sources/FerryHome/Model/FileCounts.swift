/// What became of the files of a transfer that has arrived. Links count as files, and folders do not.
package struct FileCounts: Hashable, Sendable, Codable {
  package var sent: Int
  package var identical: Int
  /// Excluded, unreadable, or not taken by the receiver.
  package var leftOut: Int
  /// An excluded folder is never entered, so its files are not known.
  package var foldersLeftOut: Int

  package init(sent: Int = 0, identical: Int = 0, leftOut: Int = 0, foldersLeftOut: Int = 0) {
    self.sent = sent
    self.identical = identical
    self.leftOut = leftOut
    self.foldersLeftOut = foldersLeftOut
  }

  /// `6 already there` and the like, for all that was not sent.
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
