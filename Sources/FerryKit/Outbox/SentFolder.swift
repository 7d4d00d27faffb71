import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// Moves delivered items out of the outbox. Nothing in Sent is overwritten. Its calls block.
struct SentFolder: Sendable {
  let anchor: AnchoredFolder
  let retention: SentRetention?
  let warn: @Sendable (String) -> Void
  /// The tokens of the crossings under way, which `recover` must leave alone.
  private let crossings = Locked<Set<[UInt8]>>([])

  init(_ anchor: AnchoredFolder, retention: SentRetention? = nil, warn: @escaping @Sendable (String) -> Void)
  {
    self.anchor = anchor
    self.retention = retention
    self.warn = warn
  }

  /// Moves each item only if it is exactly what was delivered, and nothing can still add to it.
  /// The items must lie in one folder.
  func retire(_ jobs: [ItemJob], from outbox: OutboxFolder?, exclude: [String], loopGuard: LoopGuard?) async
    -> [Retirement]
  {
    var results: [Retirement] = Array(repeating: .changed, count: jobs.count)
    var finder = ItemFinder(outbox)
    do {
      guard let source = try finder.folder(holding: jobs[0].path) else { return results }
      let sent: Directory = try anchor.open()
      var occupants: [[UInt8]: (id: Int32, name: String)]?
      var whole: [(index: Int, item: ItemSnapshot)] = []
      var unsent: Set<[UInt8]> = []
      for (index, job) in jobs.enumerated() {
        // Occupants are sought first: one that is gone by then has left its mark for the look that follows.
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
          // The restless files count as excluded too, and are yet to be sent.
          let excluded: [SourceTree.Excluded] = job.history.restless.isEmpty ? list.excluded : []
          results[index] = try await empty(list, with: excluded, in: source, into: sent)
          continue
        }
        // Excluded entries move too, so the move must notice if they change. This look comes first, so that it
        // can hold nothing else that was not delivered.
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
      for ((index, _), result) in zip(
        whole, try await move(whole.map(\.item), from: source, to: sent, unsent: unsent))
      {
        results[index] = result
      }
      return results
    } catch {
      return results.map { $0 == .moved ? $0 : .failed("\(error)") }
    }
  }

  /// Finishes or undoes the moves from this folder to another disk that a crash or an error interrupted.
  func recover(_ source: Directory, within kept: [[UInt8]] = []) throws {
    for token in try source.names().compactMap(DiskCrossing.token) {
      guard crossings.withLock({ $0.insert(token).inserted }) else { continue }
      defer { crossings.withLock { _ = $0.remove(token) } }
      let sent: Directory = try anchor.open().folder(standingFor: kept)
      try DiskCrossing(from: source, to: sent, token: token, warn: warn).settle()
    }
  }

  /// Moves the delivered files of a kept folder that have not changed, and `excluded`, to a likeness of its folders.
  private func empty(
    _ tree: SourceTree, with excluded: [SourceTree.Excluded], in parent: Directory, into sent: Directory
  ) async throws -> Retirement {
    let manifest: Manifest = tree.manifest
    let files: [Int?: [Int]] = Dictionary(grouping: tree.files, by: manifest.parent)
    let unsent: [Int?: [[UInt8]]] = Dictionary(grouping: excluded, by: \.folder).mapValues { $0.map(\.name) }
    var outcome: Retirement = .moved
    // A folder comes after those in it, since making them would change its time.
    for folder in tree.folders.reversed() {
      let names: [[UInt8]] = tree.names(leadingTo: folder)
      guard let source = try? parent.openDirectory(along: names) else {
        outcome = .changed
        continue
      }
      var items: [ItemSnapshot] = (files[folder] ?? []).compactMap {
        source.finished(manifest.name(of: $0), stamp: tree.stamps[$0])
      }
      if items.count < files[folder]?.count ?? 0 { outcome = .changed }
      items += (unsent[folder] ?? []).compactMap { OutboxFolder.isOwn($0) ? nil : source.finished($0) }
      let destination: Directory = try sent.folder(standingFor: names)
      let permissions: UInt16? = items.isEmpty ? nil : try source.allowWriting()
      defer { if let permissions { try? source.setPermissions(permissions) } }
      let moves: [Retirement] = try await move(
        items, from: source, to: destination, unsent: Set(unsent[folder] ?? []))
      outcome = moves.first { $0 != .moved } ?? outcome
      try destination.setModified(manifest[folder].modified)
      try destination.setPermissions(manifest[folder].permissions)
      // No file of its own would ever take an empty folder out of Sent.
      if let retention, try destination.names().isEmpty {
        let holder: Directory = try sent.folder(standingFor: names.dropLast())
        retention.note([SentRetention.Note(destination.path.name, in: holder)].compactMap { $0 }, in: holder)
      }
    }
    return outcome
  }

  /// The items named in `unsent` hold something that was excluded, of which Sent may have the only copy.
  private func move(_ items: [ItemSnapshot], from source: Directory, to sent: Directory, unsent: Set<[UInt8]>)
    async throws
    -> [Retirement]
  {
    guard !items.isEmpty else { return [] }
    guard let retention else { return try await move(items, from: source, to: sent, placed: nil) }
    let notes = Locked<[SentRetention.Note]>([])
    defer { retention.note(notes.withLock { $0 }, in: sent) }
    return try await move(items, from: source, to: sent) { name, newName in
      guard !unsent.contains(name), let note = SentRetention.Note(newName, in: sent) else { return }
      notes.withLock { $0.append(note) }
    }
  }

  private func move(
    _ items: [ItemSnapshot], from source: Directory, to sent: Directory, placed: Directory.Placed?
  )
    async throws -> [Retirement]
  {
    if try source.status().device == sent.status().device {
      let moves: [Result<Bool, SystemError>] = await source.move(items, to: sent, placed: placed)
      // Two mounts of one disk are as far apart as two disks.
      guard case .failure(let error) = moves[0], error.isAcrossFileSystems else {
        return moves.map(Retirement.init)
      }
    }
    let token: [UInt8] = Array(ResourceID().description.utf8)
    crossings.withLock { _ = $0.insert(token) }
    defer { crossings.withLock { _ = $0.remove(token) } }
    var crossing = DiskCrossing(from: source, to: sent, token: token, warn: warn)
    crossing.placed = placed
    return await crossing.carry(items)
  }
}

extension Directory {
  /// Nil if the item has gone, has a writer, or no longer has `stamp`.
  fileprivate func finished(_ name: [UInt8], stamp: UInt64? = nil) -> ItemSnapshot? {
    guard let item = try? ItemSnapshot(of: name, in: self), item.isFreeOfWriters(in: self) else { return nil }
    return stamp == nil || (try? status(of: name))?.stamp == stamp ? item : nil
  }

  /// The folder beneath this one that takes what leaves a kept folder. A file may have one of its names.
  fileprivate func folder(standingFor names: [[UInt8]]) throws -> Directory {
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
