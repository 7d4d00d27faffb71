import FerryHome
import NearbyPlatform

/// Keeps an `Outbox` told of what lies in its folder. inotify says where to look; only looking counts.
actor OutboxObserver {
  private let path: LocalPath
  private let report: @Sendable (Event) -> Void
  private let watch: FolderWatch?
  private var folder: OutboxFolder
  /// The `@NAME` folder of each watch; nil for the outbox itself.
  private var watched: [Int32: [UInt8]?] = [:]
  private var isFullyWatched: Bool = false
  private var problems: Set<String> = []

  init(_ folder: OutboxFolder, report: @escaping @Sendable (Event) -> Void) {
    path = folder.root.path
    self.folder = folder
    self.report = report
    watch = try? FolderWatch()
  }

  /// One loop does all the looking, so an older look never overtakes a newer one.
  func run(for outbox: Outbox) async throws {
    while true {
      await scan(for: outbox)
      let interval: Duration =
        isFullyWatched ? OutboxLimits.watchedScanInterval : OutboxLimits.unwatchedScanInterval
      let nextScan: ContinuousClock.Instant = .now + interval
      while let hints = try await hints(before: nextScan), await follow(hints, for: outbox) {}
    }
  }

  private func hints(before deadline: ContinuousClock.Instant) async throws -> [FolderWatch.Hint]? {
    try Task.checkCancellation()
    guard .now < deadline else { return nil }
    guard let watch else {
      try await Task.sleep(until: deadline)
      return nil
    }
    // Hints lost at the deadline do not matter, since a scan follows.
    return try await within(deadline - .now) { await watch.next() }
  }

  /// Returns false if only a full scan will do.
  private func follow(_ hints: [FolderWatch.Hint], for outbox: Outbox) async -> Bool {
    var writes: [OutboxPath: Int] = [:]
    for hint in hints {
      guard case .item(let number, let name, let wasWritten) = hint else { return false }
      guard let parent = watched[number], !OutboxFolder.isOwn(name) else { continue }
      writes[OutboxPath(folder: parent, name: name), default: 0] += wasWritten ? 1 : 0
    }
    let looks: [(OutboxPath, FileStatus?)] = await onBlockingThreads { [folder, writes] in
      writes.keys.map { ($0, folder.status(of: $0)) }
    }
    var isEnough: Bool = true
    for (item, status) in looks {
      if item.folder == nil, let status, OutboxFolder.isDeviceFolder(item.name, status) {
        isEnough = false
      } else {
        await outbox.notice(item, status, closes: writes[item] ?? 0)
      }
    }
    return isEnough
  }

  private func scan(for outbox: Outbox) async {
    var found: [String] = []
    do {
      folder = try await onBlockingThreads { [path, folder] in try OutboxFolder(at: path, previous: folder) }
      // Watching comes before listing, so nothing falls between the two.
      var known: [[UInt8]] = watched.values.compactMap { $0 }
      var listing: OutboxFolder.Listing
      var unwatched: [String]
      while true {
        unwatched = watchAll(known)
        listing = try await onBlockingThreads { [folder] in try folder.list() }
        if Set(listing.deviceFolders) == Set(known) { break }
        known = listing.deviceFolders
      }
      found = listing.problems + unwatched
      isFullyWatched = unwatched.isEmpty && !folder.root.isRemote
      await outbox.reconcile(with: listing, of: folder)
    } catch {
      found = ["\(error)"]
      isFullyWatched = false
    }
    for problem in found where !problems.contains(problem) { report(.warning(problem)) }
    problems = Set(found)
  }

  /// Returns what went wrong.
  private func watchAll(_ deviceFolders: [[UInt8]]) -> [String] {
    let remedy: String =
      "The outbox is scanned every few seconds instead; `ferry doctor` checks the inotify limits."
    guard let watch else { return ["cannot use inotify. \(remedy)"] }
    var current: [Int32: [UInt8]?] = [:]
    var failures: [String] = []
    for name in [nil] + deviceFolders {
      do {
        current[try watch.add(name.map { path.appending($0) } ?? path)] = .some(name)
      } catch {
        failures.append("\(error). \(remedy)")
      }
    }
    for number in watched.keys where current[number] == nil { watch.remove(number) }
    watched = current
    return failures
  }
}
