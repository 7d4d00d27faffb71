import FerryHome
import NearbyPlatform
import NearbyPlatformStorage

extension Home {
  /// Creates the inbox, Sent and `Outbox/@name`, where `name` is a device or a group. Returns the path of
  /// `Outbox/@name`.
  package func makeFolders(for name: String) async throws -> LocalPath {
    let settings: Settings = settings
    return try await onBlockingThreads {
      for path in [settings.inbox, settings.sent] {
        _ = try AnchoredFolder(path, notes: settings.state).open()
      }
      let folder: [UInt8] = Array("@\(name)".utf8)
      try AnchoredFolder(settings.outbox, notes: settings.state).open().makeDirectoryIfAbsent(folder)
      return settings.outbox.appending(folder)
    }
  }

  /// Creates a folder to serve as one device's own inbox. Throws if the folder is not writable, or if the
  /// outbox would send its contents.
  package func prepareInbox(at path: LocalPath) async throws {
    var changed: Settings = settings
    changed.inbox = path
    try await onBlockingThreads { [changed] in
      try changed.checkApart()
      try AnchoredFolder(path, notes: changed.state).open().checkWritable()
    }
  }
}
