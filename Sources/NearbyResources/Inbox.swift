import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// A folder that receives resources. Pass it to `ResourceOffer.accept(into:)`.
///
/// Everything visible in the folder is complete, verified and flushed. Unfinished transfers wait in its
/// hidden `.ferry` folder, from which they resume after a lost connection or a crash. Several transfers may
/// use one inbox at the same time.
public final class Inbox: Sendable {
  /// The absolute path of the folder that receives resources.
  public let path: LocalPath
  let journal: Journal
  let claims: Claims
  let promises: SpacePromise.Book
  /// The top folder of the inbox, which contains `.ferry`. It differs from `path` after `subfolder`.
  private let anchor: AnchoredFolder
  /// The names that lead from `anchor` down to `path`.
  private let subpath: [[UInt8]]
  /// The folder of the journal file. The inbox's other bookkeeping files are kept there too.
  private let notes: LocalPath
  /// The name that a staging area briefly has when it must be created directly in the inbox. The lock lets
  /// one thread at a time use the name.
  private let temporaryName: Locked<[UInt8]>

  /// Opens a folder as an inbox, creating it if necessary. Cancelling the task does not interrupt the call.
  ///
  /// - Parameters:
  ///   - path: The folder that receives resources.
  ///   - journal: The database file that records transfers. The default is a file inside `.ferry`. The file
  ///     must be on a local disk, so pass a path if the inbox is on a network file system.
  /// - Throws: `NearbyError.Code.storage` if the folder or the journal cannot be written, or `.noSpace` if
  ///   the disk is full.
  public convenience init(at path: LocalPath, journal: LocalPath? = nil) async throws {
    try await self.init(at: path, journal: journal, observer: nil)
  }

  package init(
    at path: LocalPath, journal journalPath: LocalPath?, observer: (any FileObserver)?,
    warn: @escaping @Sendable (String) -> Void = { _ in }
  ) async throws {
    (anchor, journal, notes) = try await onBlockingThreads {
      try reportingStorageErrors {
        let file: LocalPath =
          try journalPath
          ?? Self.stagingParent(in: try Directory(creating: path)).path.appending("journal.db")
        return (
          try Self.anchor(at: path, notes: file.parent, observer: observer),
          try Journal(at: file, observer: observer, warn: warn), file.parent
        )
      }
    }
    self.path = anchor.path
    subpath = []
    claims = Claims()
    promises = Locked(SpacePromise.Accounts())
    temporaryName = Locked(Array(".ferry-new".utf8))
  }

  /// Creates an inbox that shares the journal, claims and reserved space of `other`.
  private init(beside other: Inbox, anchor: AnchoredFolder, subpath: [[UInt8]]) {
    self.anchor = anchor
    self.subpath = subpath
    path = subpath.reduce(anchor.path) { $0.appending($1) }
    journal = other.journal
    notes = other.notes
    claims = other.claims
    promises = other.promises
    temporaryName = other.temporaryName
  }

  /// Checks that the inbox at `path` is writable, unless its disk is missing, and returns the folder with its
  /// symlinks resolved.
  private static func anchor(at path: LocalPath, notes: LocalPath, observer: (any FileObserver)?) throws
    -> AnchoredFolder
  {
    let named = AnchoredFolder(path, notes: notes)
    let gone: AnchoredFolder.DiskGone? = named.absence
    if gone == nil { try named.open().checkWritable() }
    // The journal's keys contain the resolved path, so a missing disk must yield the path that it had before.
    let resolved: LocalPath = try gone?.folder ?? path.resolved()
    if gone == nil, resolved != path { _ = try AnchoredFolder(resolved, notes: notes).open() }
    return AnchoredFolder(resolved, notes: notes, observer: observer)
  }

  /// Opens an inbox at `path` that shares this inbox's journal and its accounting of free space.
  package func sibling(at path: LocalPath) async throws -> Inbox {
    let anchor: AnchoredFolder = try await onBlockingThreads { [notes] in
      try reportingStorageErrors { try Self.anchor(at: path, notes: notes, observer: nil) }
    }
    return Inbox(beside: self, anchor: anchor, subpath: [])
  }

  /// Returns an inbox that delivers into the subfolder `names`, which is created on first use. The call
  /// blocks.
  ///
  /// Staging and receipts are shared with this inbox, so an item resumes, and arrives only once, whichever
  /// folder it is accepted into. If a file, symlink or mount point has one of the names, the folder gets a
  /// numbered name.
  package func subfolder(_ names: [[UInt8]]) -> Inbox {
    var folder = try? Directory(at: anchor.path)
    let disk: UInt64? = try? folder?.status().device
    let free: [[UInt8]] = names.map { name in
      var candidates = NameCandidates(name, isFolder: true)
      while let taken = try? folder?.status(of: candidates.current),
        taken.kind != .directory || taken.device != disk,
        candidates.advanceNumber()
      {}
      folder = try? folder?.openDirectory(candidates.current)
      return candidates.current
    }
    return Inbox(beside: self, anchor: anchor, subpath: free)
  }

  /// Sets how many bytes must stay free on the disk, for this inbox and its siblings. A transfer that would
  /// leave less fails with `.noSpace`, and can resume later.
  package func keepFree(_ bytes: Int64) { promises.withLock { $0.keptFree = bytes } }

  /// A message for the user if the inbox's disk is missing, and otherwise nil. Reading it blocks.
  package var absence: String? { anchor.absence?.description }

  /// Returns whether this exact offer was accepted before, so that resuming it needs no new consent. The
  /// result is false if it was delivered with entries skipped, if it was cancelled, or if the journal cannot
  /// be read.
  public func hasAccepted(_ offer: ResourceOffer) async -> Bool {
    await acceptedItems(of: offer).count == offer.items.count
  }

  /// Returns whether every item of `offer` was accepted before. An unfinished item counts only if its ID is
  /// in `resumable`, and a delivered item only if none of its entries was skipped.
  package func hasAccepted(_ offer: ResourceOffer, resumingOnly resumable: Set<ResourceID>) async -> Bool {
    await acceptedItems(of: offer, resumingOnly: resumable).count == offer.items.count
  }

  /// Returns the items of `offer` that were accepted before, alone or in any other offer. If `resumable` is
  /// given, an unfinished item counts only if its ID is in that set. A delivered item counts only if none of
  /// its entries was skipped.
  package func acceptedItems(of offer: ResourceOffer, resumingOnly resumable: Set<ResourceID>? = nil) async
    -> Set<ResourceID>
  {
    await onBlockingThreads {
      let accepted: [OfferedItem] = offer.items.filter { item in
        guard let record = try? journal.record(for: key(for: item.id, from: offer.peer.id)),
          record.version == item.version
        else { return false }
        guard record.phase == .delivered else { return resumable?.contains(item.id) ?? true }
        // If entries were skipped, the item would be received again from the start, which needs new consent.
        return record.report.skippedCount == 0
      }
      return Set(accepted.map(\.id))
    }
  }

  /// Discards the partial data of unfinished transfers that have had no attempt for `age`. It also forgets
  /// deliveries that are more than 90 days old. Running transfers are kept, and errors are ignored.
  public func removePartials(olderThan age: Duration) async {
    try? await onBlockingThreads {
      KnownCopies.removeOld(in: notes)
      guard anchor.absence == nil else { return }
      let folder = try Directory(at: anchor.path)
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
      try journal.prune(inbox: anchor.path.bytes, keeping: kept, unfinishedBefore: cutoff)
    }
  }

  /// Returns the cache that records which entries at or beneath the top-level `names` are known to equal
  /// those of `peer`, so that its next update need not compare them.
  func knownCopies(of names: [[UInt8]], from peer: Peer) -> KnownCopies {
    KnownCopies(of: Array(([peer.id.bytes, path.bytes] + names).joined(separator: [0])), in: notes)
  }

  func key(for id: ResourceID, from peer: PeerID) -> Journal.Key {
    Journal.Key(inbox: anchor.path.bytes, peer: peer.bytes, resource: id.bytes)
  }

  /// Opens the folder that receives resources, creating it if it is missing. The descriptor is never cached,
  /// because people delete and recreate their inbox while a service runs.
  func openFolder() throws -> Directory { try descend(from: try anchor.open()) }

  /// Opens and locks an existing staging area. Returns nil if no area has that name, and throws
  /// `.interrupted` if it is already locked.
  func openStagingArea(named name: [UInt8]) throws -> StagingArea? {
    let top: Directory = try anchor.open()
    let area = try StagingArea(
      named: name, in: try Self.stagingParent(in: top), of: try descend(from: top))
    // An area expires by its modification time, which must therefore be the time of the latest attempt.
    try area?.folder.setModified(.now)
    return area
  }

  /// Opens and locks a staging area, creating it first if it does not exist.
  func makeStagingArea(named name: [UInt8]) throws -> StagingArea {
    let top: Directory = try anchor.open()
    let parent: Directory = try Self.stagingParent(in: top)
    let folder: Directory = try descend(from: top)
    if try parent.bequeathsTheSame(as: folder) {
      try parent.makeDirectoryIfAbsent(name, permissions: 0o700)
    } else if try parent.status(of: name) == nil {
      // The inbox's group or access control list differs from that of `.ferry`. The area inherits the inbox's
      // only if it is created directly in the inbox.
      try temporaryName.withLock { temporaryName in
        try folder.makeDirectoryIfAbsent(temporaryName, permissions: 0o700)
        try folder.rename(temporaryName, to: name, in: parent)
      }
    }
    guard let area = try StagingArea(named: name, in: parent, of: folder) else {
      throw NearbyError.stagingDisturbed
    }
    return area
  }

  /// Throws if the inbox was moved or deleted after `area` was opened. The area is then discarded, unless the
  /// cause is a missing disk.
  func checkStillHolds(_ area: StagingArea) throws {
    let current: FileStatus? = try? Directory(traversing: path).status()
    if let current, try current.isSameFile(as: area.inbox.status()) { return }
    if let gone = anchor.absence { throw gone }
    area.discard()
    throw NearbyError(.storage, "the inbox was moved or deleted during the transfer")
  }

  /// Opens the folder at `subpath` beneath `top`, creating any missing folders on the way.
  private func descend(from top: Directory) throws -> Directory {
    try subpath.reduce(top) { folder, name in
      if try folder.makeDirectoryIfAbsent(name) { try folder.flush() }
      return try folder.openDirectory(name)
    }
  }

  /// Opens the `.ferry` folder in `folder`, creating it if necessary.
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
