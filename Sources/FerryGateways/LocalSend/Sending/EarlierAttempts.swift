import NearbyPlatform

/// What this process has achieved for sends that are not finished.
/// The protocol cannot resume a file, but whole files need not go twice.
final class EarlierAttempts: Sendable {
  struct FileRecord {
    /// The apps key their history by it, so no other file or send may have it. Short, as an offer has it twice.
    let id = String(UInt64.random(in: 0 ... .max), radix: 36)
    /// Kept so that a receiver which is busy for a while does not cost reading everything each time.
    var sha256: String?
    var isDelivered: Bool = false
  }

  /// Sessions that could not be cancelled. Some apps stay busy until they are.
  let abandonedSessions = Locked<[Fingerprint: String]>([:])
  /// When `recent` is full it replaces `older`, which bounds what abandoned sends leave here.
  private let files = Locked<(recent: [UInt128: FileRecord], older: [UInt128: FileRecord])>(
    ([:], [:]))

  subscript(file: UploadList.File) -> FileRecord {
    files.withLock { $0.recent[file.key] ?? $0.older[file.key] } ?? FileRecord()
  }

  func remember(_ record: FileRecord, of file: UploadList.File) {
    files.withLock { files in
      if files.recent.count == GatewayLimits.rememberedFiles { files = ([:], files.recent) }
      files.recent[file.key] = record
    }
  }

  func forget(_ list: UploadList) {
    files.withLock { files in
      for file in list.files {
        files.recent[file.key] = nil
        files.older[file.key] = nil
      }
    }
  }
}
