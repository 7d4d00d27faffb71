import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// Archives delivered items by moving them from the outbox to the Sent folder.
///
/// `Outbox` calls this type when the scheduler asks for archiving. An item moves only if it is exactly what
/// was delivered, and nothing in Sent is ever overwritten. All methods block.
struct SentFolder: Sendable {
  let anchor: AnchoredFolder
  /// The tracker that deletes archived items after the `keep-sent` time, or nil if that setting is off.
  let retention: Retention?
  let warn: @Sendable (String) -> Void
  /// The tokens of the `CrossDiskMove`s that are running, which `recover` must not touch.
  private let activeMoves = Locked<Set<[UInt8]>>([])

  init(_ anchor: AnchoredFolder, retention: Retention? = nil, warn: @escaping @Sendable (String) -> Void) {
    self.anchor = anchor
    self.retention = retention
    self.warn = warn
  }

  /// Archives each item that is still exactly what was delivered and that no process can still add to.
  /// Returns a result for each job. `jobs` must not be empty, and all items must be in the same folder.
  func archive(_ jobs: [ItemJob], from outbox: OutboxFolder?, exclude: [String], loopGuard: LoopGuard?) async
    -> [ArchiveResult]
  {
    var results: [ArchiveResult] = Array(repeating: .changed, count: jobs.count)
    var finder = ItemFinder(outbox)
    do {
      guard let source = try finder.folder(holding: jobs[0].path) else { return results }
      let sent: Directory = try anchor.open()
      var occupants: [[UInt8]: (id: Int32, name: String)]?
      var whole: [(index: Int, item: ItemSnapshot)] = []
      var unsent: Set<[UInt8]> = []
      for (index, job) in jobs.enumerated() {
        // Processes that work inside the folder are checked first, because the scan that follows then detects
        // the changes of any process that has already left.
        if job.isFolder, job.history.keeping != .toFill {
          occupants = try occupants ?? source.path.resolved().occupants()
          if let user = occupants?[job.path.name] {
            results[index] = .deferred(
              "delivered; it moves to Sent when \(user.name) (process \(user.id)) has left it")
            continue
          }
        }
        if let list = job.history.list, job.history.isKept {
          try loopGuard?.notePassing(of: .tree(list), to: job.devices)
          // Excluded entries are archived too. But unsettled files are also listed as excluded and must still
          // be sent, so while there are any, all excluded entries stay.
          let excluded: [SourceTree.Excluded] = job.history.unsettledPaths.isEmpty ? list.excluded : []
          results[index] = try await archiveContents(list, with: excluded, in: source, into: sent)
          continue
        }
        // Excluded entries move with their folder, so the move needs a snapshot that includes them. That
        // snapshot is taken before the checked snapshot, so it cannot include any other undelivered change.
        let full: ItemSnapshot? =
          job.isFolder && !exclude.isEmpty ? try ItemSnapshot(of: job, in: source, exclude: []) : nil
        guard let item = try? ItemSnapshot(of: job, in: source, exclude: exclude),
          item.fingerprint == job.history.version?.fingerprint,
          item.isFreeOfWriters(in: source)
        else { continue }
        try loopGuard?.notePassing(of: item, to: job.devices)
        if let written = try? full?.writers(in: source).path {
          results[index] = .deferred("delivered; it moves to Sent when \"\(written)\" is closed")
          continue
        }
        if item.folder?.excluded.isEmpty == false { unsent.insert(item.name) }
        whole.append((index, full ?? item))
      }
      let moves: [ArchiveResult] = try await move(whole.map(\.item), from: source, to: sent, unsent: unsent)
      for ((index, _), result) in zip(whole, moves) { results[index] = result }
      return results
    } catch {
      return results.map { $0 == .moved ? $0 : .failed("\(error)") }
    }
  }

  /// Finishes or undoes the interrupted moves from `source` to another disk. If `source` is part of a kept
  /// folder, `kept` is its path, beginning with the kept folder's name.
  func recover(_ source: Directory, within kept: [[UInt8]] = []) throws {
    for token in try source.names().compactMap(CrossDiskMove.token) {
      guard activeMoves.withLock({ $0.insert(token).inserted }) else { continue }
      defer { activeMoves.withLock { _ = $0.remove(token) } }
      let sent: Directory = try anchor.open().folder(mirroring: kept)
      try CrossDiskMove(from: source, to: sent, token: token, warn: warn).finishOrUndo()
    }
  }

  /// Moves a kept folder's unchanged delivered files, and the `excluded` entries, into matching folders in
  /// Sent. Anything that has a writer stays in the outbox, as do the kept folder and its subfolders.
  private func archiveContents(
    _ tree: SourceTree, with excluded: [SourceTree.Excluded], in parent: Directory, into sent: Directory
  ) async throws -> ArchiveResult {
    let manifest: Manifest = tree.manifest
    let files: [Int?: [Int]] = Dictionary(grouping: tree.files, by: manifest.parent)
    let unsent: [Int?: [[UInt8]]] = Dictionary(grouping: excluded, by: \.folder).mapValues { $0.map(\.name) }
    var outcome: ArchiveResult = .moved
    // Children come before their parent, because creating a child would change the parent's modification
    // time.
    for folder in tree.folders.reversed() {
      let names: [[UInt8]] = tree.names(leadingTo: folder)
      guard let source = try? parent.openDirectory(along: names) else {
        outcome = .changed
        continue
      }
      var items: [ItemSnapshot] = (files[folder] ?? []).compactMap {
        source.settledSnapshot(of: manifest.name(of: $0), stamp: tree.stamps[$0])
      }
      if items.count < files[folder]?.count ?? 0 { outcome = .changed }
      items += (unsent[folder] ?? []).compactMap {
        OutboxFolder.isOwn($0) ? nil : source.settledSnapshot(of: $0)
      }
      let destination: Directory = try sent.folder(mirroring: names)
      let permissions: UInt16? = items.isEmpty ? nil : try source.allowWriting()
      defer { if let permissions { try? source.setPermissions(permissions) } }
      let moves: [ArchiveResult] = try await move(
        items, from: source, to: destination, unsent: Set(unsent[folder] ?? []))
      outcome = moves.first { $0 != .moved } ?? outcome
      try destination.setModified(manifest[folder].modified)
      try destination.setPermissions(manifest[folder].permissions)
      // A folder normally expires with its last file, so an empty folder must be tracked as an item of its
      // own.
      if let retention, try destination.names().isEmpty {
        let holder: Directory = try sent.folder(mirroring: names.dropLast())
        retention.note([Retention.Note(destination.path.name, in: holder)].compactMap { $0 }, in: holder)
      }
    }
    return outcome
  }

  /// Moves items to Sent, and tracks them for `keep-sent`. The items named in `unsent` are not tracked,
  /// because they hold excluded content of which Sent may have the only copy.
  private func move(_ items: [ItemSnapshot], from source: Directory, to sent: Directory, unsent: Set<[UInt8]>)
    async throws
    -> [ArchiveResult]
  {
    guard !items.isEmpty else { return [] }
    guard let retention else { return try await move(items, from: source, to: sent, placed: nil) }
    let tracked = Locked<[Retention.Note]>([])
    defer { retention.note(tracked.withLock { $0 }, in: sent) }
    return try await move(items, from: source, to: sent) { name, newName in
      guard !unsent.contains(name), let item = Retention.Note(newName, in: sent) else { return }
      tracked.withLock { $0.append(item) }
    }
  }

  /// Moves items by renaming them, or by a `CrossDiskMove` if Sent is on another file system.
  private func move(
    _ items: [ItemSnapshot], from source: Directory, to sent: Directory, placed: Directory.Placed?
  )
    async throws -> [ArchiveResult]
  {
    if try source.status().device == sent.status().device {
      let moves: [Result<Bool, SystemError>] = await source.move(items, to: sent, placed: placed)
      // A rename also fails between two mounts of the same disk, and then the items are copied.
      guard case .failure(let error) = moves[0], error.isAcrossFileSystems else {
        return moves.map(ArchiveResult.init)
      }
    }
    let token: [UInt8] = Array(ResourceID().description.utf8)
    activeMoves.withLock { _ = $0.insert(token) }
    defer { activeMoves.withLock { _ = $0.remove(token) } }
    var crossDiskMove = CrossDiskMove(from: source, to: sent, token: token, warn: warn)
    crossDiskMove.placed = placed
    return await crossDiskMove.carry(items)
  }
}

extension Directory {
  /// Returns a snapshot of an item, or nil if the item has gone, has a writer or no longer has the given
  /// `stamp`.
  fileprivate func settledSnapshot(of name: [UInt8], stamp: UInt64? = nil) -> ItemSnapshot? {
    guard let item = try? ItemSnapshot(of: name, in: self), item.isFreeOfWriters(in: self) else { return nil }
    return stamp == nil || (try? status(of: name))?.stamp == stamp ? item : nil
  }

  /// Opens or creates the nested folder with the path `names`, to hold the files of a kept folder. If a file
  /// already has one of the names, the folder gets a numbered name.
  fileprivate func folder(mirroring names: [[UInt8]]) throws -> Directory {
    try names.reduce(self) { parent, name in
      var candidate: [UInt8] = name
      var number: Int = 0
      while try !parent.makeDirectoryIfAbsent(candidate, permissions: 0o700),
        try parent.status(of: candidate)?.kind != .directory
      {
        number += 1
        candidate = name + " (\(number))".utf8
      }
      let folder: Directory = try parent.openDirectory(candidate)
      try folder.allowWriting()
      return folder
    }
  }
}
