import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// A folder that receives resources.
///
/// Whatever is visible in it is complete, verified and flushed. Unfinished transfers wait in a hidden
/// `.ferry` folder inside it, where they can be resumed after a lost link or a crash.
public final class Inbox: Sendable {
  /// The folder, as an absolute path.
  public let path: LocalPath
  let journal: Journal
  let claims: Claims
  let promises: SpacePromise.Book
  /// The folder that holds `.ferry`.
  private let anchor: AnchoredFolder
  /// The names that lead from there to `path`.
  private let subpath: [[UInt8]]
  /// The journal's folder.
  private let notes: LocalPath
  /// The name in the inbox under which a staging area may be made, one at a time.
  private let nursery: Locked<[UInt8]>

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
    nursery = Locked(Array(".ferry-new".utf8))
  }

  private init(beside other: Inbox, anchor: AnchoredFolder, subpath: [[UInt8]]) {
    self.anchor = anchor
    self.subpath = subpath
    path = subpath.reduce(anchor.path) { $0.appending($1) }
    journal = other.journal
    notes = other.notes
    claims = other.claims
    promises = other.promises
    nursery = other.nursery
  }

  private static func anchor(at path: LocalPath, notes: LocalPath, observer: (any FileObserver)?) throws
    -> AnchoredFolder
  {
    let named = AnchoredFolder(path, notes: notes)
    let gone: AnchoredFolder.DiskGone? = named.absence
    if gone == nil { try named.open().checkWritable() }
    // The journal knows an inbox by the path that it had when its disk was there.
    let resolved: LocalPath = try gone?.folder ?? path.resolved()
    if gone == nil, resolved != path { _ = try AnchoredFolder(resolved, notes: notes).open() }
    return AnchoredFolder(resolved, notes: notes, observer: observer)
  }

  /// Another inbox, with the same journal and the same account of free space.
  package func sibling(at path: LocalPath) async throws -> Inbox {
    let anchor: AnchoredFolder = try await onBlockingThreads { [notes] in
      try reportingStorageErrors { try Self.anchor(at: path, notes: notes, observer: nil) }
    }
    return Inbox(beside: self, anchor: anchor, subpath: [])
  }

  /// This inbox, delivering to a folder inside it, which is made when it is needed. It blocks.
  ///
  /// Staging and receipts are shared, so an item resumes and arrives once whichever folder it is accepted into.
  /// A file, a link or a mount that has one of the names is left alone, and the folder gets a number.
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

  /// Makes transfers wait that would leave less than this on their disk. It holds for the siblings too.
  package func keepFree(_ bytes: Int64) { promises.withLock { $0.keptFree = bytes } }

  /// Why nothing can arrive, if the inbox's disk is gone. It blocks.
  package var absence: String? { anchor.absence?.description }

  /// Whether this very offer was accepted before, so that resuming it needs no new consent.
  public func hasAccepted(_ offer: ResourceOffer) async -> Bool {
    await acceptedItems(of: offer).count == offer.items.count
  }

  /// The same, but an unfinished item counts only if it is among `resumable`.
  package func hasAccepted(_ offer: ResourceOffer, resumingOnly resumable: Set<ResourceID>) async -> Bool {
    await acceptedItems(of: offer, resumingOnly: resumable).count == offer.items.count
  }

  /// The items that were accepted before, alone or in any other offer.
  package func acceptedItems(of offer: ResourceOffer, resumingOnly resumable: Set<ResourceID>? = nil) async
    -> Set<ResourceID>
  {
    await onBlockingThreads {
      let accepted: [OfferedItem] = offer.items.filter { item in
        guard let record = try? journal.record(for: key(for: item.id, from: offer.peer.id)),
          record.version == item.version
        else { return false }
        guard record.phase == .delivered else { return resumable?.contains(item.id) ?? true }
        // After a delivery with skips the item would be received anew, and that is no resumption.
        return record.report.skippedCount == 0
      }
      return Set(accepted.map(\.id))
    }
  }

  /// Discards unfinished transfers that no sender has touched for `age`.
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

  func knownCopies(of names: [[UInt8]], from peer: Peer) -> KnownCopies {
    KnownCopies(of: Array(([peer.id.bytes, path.bytes] + names).joined(separator: [0])), in: notes)
  }

  func key(for id: ResourceID, from peer: PeerID) -> Journal.Key {
    Journal.Key(inbox: anchor.path.bytes, peer: peer.bytes, resource: id.bytes)
  }

  /// Opened anew each time, because people delete and remake their inbox while a service runs.
  func openFolder() throws -> Directory { try descend(from: try anchor.open()) }

  func openStagingArea(named name: [UInt8]) throws -> StagingArea? {
    let top: Directory = try anchor.open()
    let area = try StagingArea(
      named: name, in: try Self.stagingParent(in: top), of: try descend(from: top))
    // Expiry counts from the last attempt.
    try area?.folder.setModified(.now)
    return area
  }

  /// Opens the area if it is there already.
  func makeStagingArea(named name: [UInt8]) throws -> StagingArea {
    let top: Directory = try anchor.open()
    let parent: Directory = try Self.stagingParent(in: top)
    let folder: Directory = try descend(from: top)
    if try parent.bequeathsTheSame(as: folder) {
      try parent.makeDirectoryIfAbsent(name, permissions: 0o700)
    } else if try parent.status(of: name) == nil {
      // The inbox's group or access list has changed. Only a folder that is made in it inherits them.
      try nursery.withLock { nursery in
        try folder.makeDirectoryIfAbsent(nursery, permissions: 0o700)
        try folder.rename(nursery, to: name, in: parent)
      }
    }
    guard let area = try StagingArea(named: name, in: parent, of: folder) else {
      throw NearbyError.stagingDisturbed
    }
    return area
  }

  /// Throws unless `path` still leads to the folder that `area` is in.
  func checkStillHolds(_ area: StagingArea) throws {
    if try (try? Directory(traversing: path).status())?.isSameFile(as: area.inbox.status()) == true { return }
    if let gone = anchor.absence { throw gone }
    area.discard()
    throw NearbyError(.storage, "the inbox was moved or deleted during the transfer")
  }

  private func descend(from top: Directory) throws -> Directory {
    try subpath.reduce(top) { folder, name in
      if try folder.makeDirectoryIfAbsent(name) { try folder.flush() }
      return try folder.openDirectory(name)
    }
  }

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
