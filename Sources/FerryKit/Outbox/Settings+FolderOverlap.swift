import FerryHome
import NearbyPlatform

extension Settings {
  /// Throws if the outbox contains the Sent folder, the state folder or the inbox, since Ferry would then
  /// send its own files or send an item repeatedly. The inbox may, however, be the outbox itself or one of
  /// its `@NAME` folders. `place` is the outbox's resolved path, if that is known.
  func checkApart(outboxAt place: LocalPath? = nil) throws {
    let box: LocalPath = place ?? outbox.resolvedAsFarAsItExists
    for (label, path) in [("Sent folder", sent), ("state folder", state), ("inbox", inbox)] {
      let inner: LocalPath = path.resolvedAsFarAsItExists
      guard inner.components.starts(with: box.components) else { continue }
      // The inbox may be the outbox itself or an `@NAME` folder, which is how users forward what they
      // receive.
      let below: ArraySlice<ArraySlice<UInt8>> = inner.components.dropFirst(box.components.count)
      if label == "inbox", below.count <= 1, below.allSatisfy({ $0.first == UInt8(ascii: "@") }) { continue }
      throw FerryError(
        .usage, "the \(label) \"\(path)\" lies inside the outbox \"\(outbox)\". Choose separate folders.")
    }
  }
}

extension LocalPath {
  fileprivate var resolvedAsFarAsItExists: LocalPath {
    (try? resolved()) ?? (components.count > 1 ? parent.resolvedAsFarAsItExists.appending(name) : self)
  }
}
