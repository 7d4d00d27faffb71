import FerryHome
import NearbyPlatform

extension Settings {
  /// Throws if the outbox contains the Sent folder, the state folder or the inbox, since Ferry would then
  /// send its own files or send an item repeatedly. The inbox may, however, be the outbox itself or one of
  /// its `@NAME` folders. `place` is the outbox's resolved path, if that is known.
  func checkApart(outboxAt place: LocalPath? = nil) throws {
    let box: LocalPath = place ?? outbox.resolvedAsFarAsItExists
    let folders: [(label: String, path: LocalPath, mayForward: Bool)] = [
      ("Sent folder", sent, false), ("state folder", state, false), ("inbox", inbox, true),
    ]
    for (label, path, mayForward) in folders {
      let inner: LocalPath = path.resolvedAsFarAsItExists
      guard inner.components.starts(with: box.components) else { continue }
      // The inbox may be the outbox itself or an `@NAME` folder, which is how users forward what they
      // receive.
      let below: ArraySlice<ArraySlice<UInt8>> = inner.components.dropFirst(box.components.count)
      if mayForward, below.count <= 1, below.allSatisfy({ $0.first == UInt8(ascii: "@") }) { continue }
      throw FerryError(
        .usage, "the \(label) \"\(path)\" lies inside the outbox \"\(outbox)\". Choose separate folders.")
    }
  }
}
