import Nearby
import NearbyPlatform
import NearbyWire

/// A folder that receives resources.
///
/// Whatever is visible in it is complete, verified and flushed. Unfinished transfers wait in a hidden
/// `.ferry` folder inside it, where they can be resumed after a lost link or a crash.
public final class Inbox: Sendable {
  /// The folder, as an absolute path.
  public let path: LocalPath
  let journal: Journal
  let claims: Claims = Claims()
  private let observer: (any FileObserver)?

  /// Opens the folder, making it if need be.
  ///
  /// - Parameters:
  ///   - path: The folder.
  ///   - journal: The file that remembers transfers; by default one inside `.ferry`. It must be on a
  ///     local disk, so name one if the inbox is not.
  /// - Throws: `NearbyError.Code.storage` if the folder cannot be written.
  public convenience init(at path: LocalPath, journal: LocalPath? = nil) async throws {
    try await self.init(at: path, journal: journal, observer: nil)
  }

  package init(at path: LocalPath, journal journalPath: LocalPath?, observer: (any FileObserver)?)
    async throws
  {
    (self.path, journal) = try await onBlockingThreads {
      try reportingStorageErrors {
        let folder: Directory = try Directory(creating: path)
        try folder.checkWritable()
        let file: LocalPath = try journalPath ?? Self.stagingParent(in: folder).path.appending("journal.db")
        return (try path.resolved(), try Journal(at: file, observer: observer))
      }
    }
    self.observer = observer
  }

  /// Whether this very offer was accepted before, so that resuming it needs no new consent.
  public func hasAccepted(_ offer: ResourceOffer) async -> Bool {
    let key: Journal.Key = key(for: offer.incoming)
    let record: Journal.Record? = try? await onBlockingThreads { try journal.record(for: key) }
    guard let record, record.version == offer.incoming.version else { return false }
    // After a delivery with skips the offer would be received anew, and that is no resumption.
    return record.phase != .delivered || record.report.skippedCount == 0
  }

  /// Discards unfinished transfers that no sender has touched for `age`.
  public func removePartials(olderThan age: Duration) async {
    try? await onBlockingThreads {
      let folder: Directory = try Directory(at: path, observer: observer)
      var kept: Set<[UInt8]> = []
      if let parent = try? folder.openDirectory(StagingArea.parentName) {
        for name in try parent.names() {
          if let lifetime = StagingArea.lifetime(of: name, partials: age),
            let status = try parent.status(of: name), status.modified.age >= lifetime,
            let area = try? StagingArea(named: name, in: parent, of: folder)
          {
            area.discard()
          } else {
            kept.insert(name)
          }
        }
      }
      let cutoff: Int64 = FileTime.now.seconds - max(age.components.seconds, 0)
      try journal.prune(inbox: path.bytes, keeping: kept, unfinishedBefore: cutoff)
    }
  }

  /// Throws `.noSpace` unless `bytes` more fit. It blocks.
  package func checkSpace(for bytes: Int64, name: String) throws {
    try reportingStorageErrors { try openFolder().checkSpace(for: bytes, name: name) }
  }

  /// Begins a file that arrives by another protocol. It blocks.
  package func stageFile(at relativePath: RelativePath, modified: FileTime?) throws -> StagedFile {
    try reportingStorageErrors {
      let area: StagingArea = try makeStagingArea(named: StagingArea.newName(isResumable: false))
      return try StagedFile(at: relativePath, modified: modified, in: area)
    }
  }

  func key(for offer: OfferConversation) -> Journal.Key {
    Journal.Key(
      inbox: path.bytes, peer: offer.channel.peer.id.bytes, resource: offer.header.id.bigEndianBytes)
  }

  func openStagingArea(named name: [UInt8]) throws -> StagingArea? {
    let folder: Directory = try openFolder()
    let area: StagingArea? = try StagingArea(named: name, in: try Self.stagingParent(in: folder), of: folder)
    // Expiry counts from the last attempt.
    try area?.folder.setModified(.now)
    return area
  }

  func makeStagingArea(named name: [UInt8]) throws -> StagingArea {
    let folder: Directory = try openFolder()
    let parent: Directory = try Self.stagingParent(in: folder)
    try parent.makeDirectory(name, permissions: 0o700)
    guard let area = try StagingArea(named: name, in: parent, of: folder) else {
      throw NearbyError(.storage, "\"\(parent.path)\" was emptied while in use")
    }
    return area
  }

  /// Opened anew each time, because people delete and remake their inbox while a service runs.
  private func openFolder() throws -> Directory { try Directory(creating: path, observer: observer) }

  private static func stagingParent(in folder: Directory) throws -> Directory {
    do {
      return try folder.openDirectory(StagingArea.parentName)
    } catch {
      guard error.isMissing else { throw error }
      try folder.makeDirectoryIfAbsent(StagingArea.parentName, permissions: 0o700)
      return try folder.openDirectory(StagingArea.parentName)
    }
  }
}
