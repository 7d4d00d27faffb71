import NearbyPlatform

/// Remembers, between attempts to send to LocalSend devices, which files have been hashed or delivered.
/// LocalSend cannot resume a file, but with this record a retry skips the files that arrived.
/// `LocalSendSender` owns it. It is kept in memory only, and its size is bounded.
final class EarlierAttempts: Sendable {
  /// What is known about one file of an unfinished send.
  struct FileRecord {
    /// The file's ID in offers. It is random because the apps key their history by it, and short because an
    /// offer contains it twice.
    let id = String(UInt64.random(in: 0 ... .max), radix: 36)
    /// The file's checksum, which is kept so that each retry to a busy receiver need not read the file again.
    var sha256: String?
    var isDelivered: Bool = false
  }

  /// The session on each device whose cancel request failed. The next attempt cancels it again, because some
  /// apps refuse new offers until then.
  let abandonedSessions = Locked<[Fingerprint: String]>([:])
  /// The file records in two generations. When `recent` is full it replaces `older`, which bounds the memory
  /// of sends that never finish.
  private let files = Locked<(recent: [UInt128: FileRecord], older: [UInt128: FileRecord])>(
    ([:], [:]))

  /// Returns the record of `file`, or a new record if none is remembered.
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
