import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// Reports the content of the outbox, and each change to it, to `OutboxScheduler`.
///
/// An inotify event is only a hint about which name changed, so the watcher reads that name's status before
/// it reports anything. It also scans the whole outbox periodically. `Outbox` runs the watcher in a single
/// task, so an older result never overtakes a newer result. All methods block.
struct OutboxWatcher {
  /// The open outbox folder and its unfinished downloads, which the watcher keeps up to date for the code
  /// that inspects and archives items.
  struct View: Sendable {
    /// The open outbox, or nil until its disk is mounted.
    var folder: OutboxFolder?
    /// The unfinished downloads in the outbox, each with its modification time.
    var downloads: [OutboxPath: FileTime] = [:]
  }

  /// The outbox items that have a transfer record, and the folders that stay in the outbox while their files
  /// are sent.
  struct Known: Sendable {
    let waiting: [OutboxPath]
    let keptFolders: [OutboxPath]
  }

  /// What one inotify watch observes.
  private enum Watch: Equatable {
    /// The watch observes the `@NAME` folder with this name, or the outbox itself if the name is nil.
    case items(folder: [UInt8]?)
    /// The watch observes the parent of the outbox, which has this name there. inotify does not report the
    /// deletion of a folder that is still open, except through its parent.
    case parent(of: [UInt8])
  }

  /// When the outbox's data was migrated from version 0.2, in seconds since 1970, or `.min` if it never was.
  /// A folder that has not changed since then never counts as created in the outbox.
  var migrationTime: Int64 = .min
  private let anchor: AnchoredFolder
  private let rules: OutboxRules
  private let excluded: ExcludePatterns
  private let home: Home
  private let view: Locked<View>
  private let sent: SentFolder
  private let known: @Sendable () -> Known
  private let emit: @Sendable (OutboxEvent) -> Void
  private let inotify = try? FolderWatch()
  private var watches: [Int32: Watch] = [:]
  /// The warnings of the last scan, which the next scan does not repeat.
  private var problems: Set<String> = []
  /// The inotify cookie of the last removal. A move with the same cookie is a rename within the outbox.
  private var lastCookie: UInt32 = 0
  /// Whether the outbox is on a different disk from the state folder, and so may be unmounted.
  private var isOnOtherDisk: Bool = false
  private var missingSince: ContinuousClock.Instant?
  /// When to create the missing `@NAME` folders, or nil if none is missing.
  private var remakeTime: ContinuousClock.Instant? = .now

  init(
    _ anchor: AnchoredFolder, rules: OutboxRules, home: Home, view: Locked<View>, sent: SentFolder,
    known: @escaping @Sendable () -> Known, emit: @escaping @Sendable (OutboxEvent) -> Void
  ) {
    self.anchor = anchor
    self.rules = rules
    self.home = home
    self.view = view
    self.sent = sent
    self.known = known
    self.emit = emit
    excluded = ExcludePatterns(rules.exclude)
  }

  /// Watches the outbox until the task is cancelled. `firstDeadline` is the result of the initial call of
  /// `scan`.
  mutating func run(until firstDeadline: ContinuousClock.Instant) async throws {
    var nextScan: ContinuousClock.Instant = firstDeadline
    while true {
      while let hints = try await hints(before: nextScan), process(hints) {
        // During a flood, a short sleep lets hints accumulate, so that one pass handles many of them.
        if OutboxLimits.floodHints.contains(hints.count) { try await Task.sleep(for: OutboxLimits.floodRest) }
      }
      nextScan = scan()
    }
  }

  /// Waits for the next batch of inotify hints. Returns nil once the deadline has passed.
  private func hints(before deadline: ContinuousClock.Instant) async throws -> [FolderWatch.Hint]? {
    try Task.checkCancellation()
    guard .now < deadline else { return nil }
    // Hints that are lost at the deadline do not matter, since a full scan follows.
    return try await within(deadline - .now) {
      [inotify, anchor, isOnOtherDisk, root = view.withLock { $0.folder?.root }] in
      guard let inotify else { try await untilCancelled() }
      guard isOnOtherDisk, let root else { return await inotify.next() }
      // inotify reports nothing when a disk with an open folder is lazily unmounted, so the path is polled
      // too.
      return try await interruptible(
        { await inotify.next() },
        by: {
          repeat {
            try await Task.sleep(for: OutboxLimits.unwatchedScanInterval)
          } while (try? Directory(at: anchor.path).status().isSameFile(as: root.status())) == true
          return CancellationError()
        })
    }.map { $0.isEmpty ? [.everything] : $0 }
  }

  /// Reports the current status of each item that the inotify hints name. Returns false if a full scan is
  /// needed as well, as when a hint names an `@NAME` folder or a status cannot be read.
  private mutating func process(_ hints: [FolderWatch.Hint]) -> Bool {
    var changes: [(notice: ItemNotice, isRemoved: Bool)] = []
    var positions: [OutboxPath: Int] = [:]
    var needsScan: Bool = missingSince != nil
    for hint in hints {
      guard case .item(let number, let name, let change) = hint, watches[number] != .parent(of: name) else {
        needsScan = true
        continue
      }
      guard case .items(let folder) = watches[number], !OutboxFolder.isOwn(name) else { continue }
      let path = OutboxPath(folder: folder, name: name)
      let position: Int = positions[path] ?? changes.count
      if position == changes.count { changes.append((ItemNotice(path: path, closes: 0), false)) }
      positions[path] = position
      changes[position].isRemoved = false
      switch change {
      case .written: changes[position].notice.closes? += 1
      case .removed(let cookie):
        changes[position].isRemoved = true
        lastCookie = cookie
      case .movedIn(let cookie): changes[position].notice.wasMovedIn = cookie != lastCookie
      case .other: break
      }
    }
    var finder = ItemFinder(view.withLock { $0.folder })
    var notices: [ItemNotice] = []
    for (var notice, isRemoved) in changes {
      if notice.path.folder == nil, notice.path.name.first == UInt8(ascii: "@"),
        home.store.devices.areNamed(by: notice.path.name)
      {
        needsScan = true
        continue
      }
      // The status of a removed item is not read. If the item has come back, another hint follows.
      guard
        case .success(let status) = Result(catching: { isRemoved ? nil : try finder.status(of: notice.path) }),
        status.flatMap({ finder.outbox?.isDeviceFolder(notice.path, $0) }) != true
      else {
        needsScan = true
        continue
      }
      notice.appearance = appearance(of: notice.path, status)
      notices.append(notice)
    }
    if !notices.isEmpty { emit(.noticed(notices)) }
    return !needsScan
  }

  /// Lists the whole outbox, renews the inotify watches and recovers interrupted moves. Returns when the next
  /// scan is due. A missing outbox is left alone for `OutboxLimits.remakeDelay`.
  mutating func scan() -> ContinuousClock.Instant {
    // A missing outbox is not recreated at once, because that would obstruct a user who is replacing it.
    let isMissing: Bool = (try? anchor.path.resolved()) == nil
    missingSince = isMissing ? missingSince ?? .now : nil
    if let missingSince, .now - missingSince < OutboxLimits.remakeDelay {
      return .now + OutboxLimits.remakePoll
    }
    var warnings: [String] = []
    var isFullyWatched: Bool = false
    do {
      let previous: OutboxFolder? = view.withLock { $0.folder }
      let folder = try OutboxFolder(anchor, rules: rules, previous: previous)
      let status: FileStatus = try folder.root.status()
      missingSince = nil
      isOnOtherDisk = status.device != (try? Directory(at: home.settings.state).status().device)
      if let previous, let old = try? previous.root.status(), !old.isSameFile(as: status) {
        remakeTime = .now
        if old.device == status.device { warnOfItems(leftIn: previous) }
      }
      let folderWarnings: [String] = problem { try repairDeviceFolders(in: folder) }
      // Each folder is watched before it is listed, so that no change is missed. The loop repeats until the
      // listing finds exactly the watched folders.
      var watched: [[UInt8]] = watches.values.compactMap {
        if case .items(let name) = $0 { name } else { nil }
      }
      var listing: OutboxFolder.Listing
      repeat {
        warnings = watch(watched)
        listing = try folder.list()
      } while Set(exchange(&watched, with: listing.deviceFolders)) != Set(listing.deviceFolders)
      warnings += recover(listing.crossed, in: folder)
      warnings += folderWarnings + listing.unread.values
      isFullyWatched = warnings.isEmpty && !folder.isRemote
      var finder = ItemFinder(folder)
      view.withLock {
        $0 = View(folder: folder, downloads: $0.downloads.filter { (try? finder.status(of: $0.key)) != nil })
      }
      // The items are sorted so that the oldest item is queued first.
      listing.items.sort { $0.status.changed < $1.status.changed }
      let notices: [ItemNotice] = listing.items.map {
        ItemNotice(path: $0.path, appearance: appearance(of: $0.path, $0.status))
      }
      emit(.listed(notices, unread: Set(listing.unread.keys)))
    } catch {
      warnings = ["\(error)"]
    }
    for problem in warnings where !problems.contains(problem) { sent.warn(problem) }
    problems = Set(warnings)
    let canRelyOnInotify: Bool = isFullyWatched && remakeTime == nil
    return .now + (canRelyOnInotify ? OutboxLimits.watchedScanInterval : OutboxLimits.unwatchedScanInterval)
  }

  /// Warns if waiting items are still in the previous outbox folder, which means that a rename of the outbox
  /// has removed them from the queue.
  private func warnOfItems(leftIn previous: OutboxFolder) {
    var finder = ItemFinder(previous)
    let count: Int = known().waiting.count { (try? finder.status(of: $0)) != nil }
    guard count > 0 else { return }
    sent.warn(
      "the outbox was renamed or moved, which took \(counted(count, "item")) out of the queue. "
        + "Only what is in \"\(anchor.path)\" is sent.")
  }

  /// Moves each file that has the name of an `@NAME` folder into such a folder, and creates the missing
  /// folders. A deleted folder is recreated only after a delay, or else `rm -r` of the outbox would fail.
  private mutating func repairDeviceFolders(in outbox: OutboxFolder) throws {
    let folders = DeviceFolders(root: outbox.root, devices: home.store.devices)
    try folders.encloseStrayFiles()
    if let remakeTime, remakeTime <= .now { try folders.makeMissing() }
    remakeTime = folders.areComplete ? nil : remakeTime ?? .now + OutboxLimits.remakeDelay
  }

  /// Finishes or undoes the interrupted moves to another disk, in `folders` and in all kept folders. Returns
  /// a warning for each failure.
  private func recover(_ folders: [Directory], in outbox: OutboxFolder) -> [String] {
    var finder = ItemFinder(outbox)
    var warnings: [String] = folders.flatMap { folder in problem { try sent.recover(folder) } }
    for item in known().keptFolders {
      guard let folder = try? finder.folder(holding: item), let tree = try? folder.scan(item.name) else {
        continue
      }
      for names in Set(tree.unfinishedMoves.map { tree.names(leadingTo: tree.manifest.parent(of: $0)) }) {
        warnings += problem { try sent.recover(try folder.openDirectory(along: names), within: names) }
      }
    }
    return warnings
  }

  /// Classifies an item by its name and status, or returns nil if it has gone. Also updates `View.downloads`.
  private func appearance(of path: OutboxPath, _ status: FileStatus?) -> ItemAppearance? {
    if matchesAnyGlob(path.name, rules.unfinished) { view.withLock { $0.downloads[path] = status?.modified } }
    guard let status else { return nil }
    var appearance = ItemAppearance(
      of: anchor.path.appending(path.bytes), status, rules: rules, excluded: excluded)
    if status.changed.seconds <= migrationTime { appearance.looksMadeHere = false }
    return appearance
  }

  /// Replaces the inotify watches with watches on the outbox, its parent and `deviceFolders`. Returns a
  /// warning for each failure.
  private mutating func watch(_ deviceFolders: [[UInt8]]) -> [String] {
    let remedy: String =
      "The outbox is scanned every few seconds instead; `ferry doctor` checks the inotify limits."
    guard let inotify else { return ["cannot use inotify. \(remedy)"] }
    var current: [Int32: Watch] = [:]
    var failures: [String] = []
    for path in [anchor.path, (try? anchor.path.resolved()) ?? anchor.path] {
      if let number = try? inotify.add(path.parent, namesOnly: true) {
        current[number] = .parent(of: path.name)
      }
    }
    for name in [nil] + deviceFolders {
      do {
        current[try inotify.add(name.map { anchor.path.appending($0) } ?? anchor.path)] = .items(folder: name)
      } catch {
        failures.append("\(error). \(remedy)")
      }
    }
    for number in watches.keys where current[number] == nil { inotify.remove(number) }
    watches = current
    return failures
  }
}

/// Runs `body`, and returns its error message as a single element, or an empty array if it succeeds.
private func problem(in body: () throws -> Void) -> [String] {
  do {
    try body()
    return []
  } catch {
    return ["\(error)"]
  }
}

extension ItemAppearance {
  init(of path: LocalPath, _ status: FileStatus, rules: OutboxRules, excluded: ExcludePatterns) {
    self.init(stamp: status.stamp, isFolder: status.kind == .directory)
    let name: [UInt8] = path.name
    looksMadeHere = isFolder && status.changed == status.modified
    if status.kind == .special {
      ignoredBecause = .special
    } else if matchesAnyGlob(name, rules.unfinished) {
      ignoredBecause = .unfinished
    } else if matchesAnyGlob(name, rules.ignore) {
      ignoredBecause = .pattern
    } else if excluded.match(SourceRoot(path: path, followsSymlink: false), isFolder: isFolder) {
      ignoredBecause = .excluded
    }
  }
}
