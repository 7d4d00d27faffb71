import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// Tells the scheduler what lies in the outbox. inotify says where to look; only looking counts.
///
/// One loop does all the looking, so an older look never overtakes a newer one. It blocks.
struct OutboxWatcher {
  /// What the other steps need to know of the folder.
  struct View: Sendable {
    /// Nil until its disk is there.
    var folder: OutboxFolder?
    /// The unfinished downloads among the items, and when each was last written.
    var downloads: [OutboxPath: FileTime] = [:]
  }

  /// What the watcher needs to know of the scheduler's items.
  struct Known: Sendable {
    let waiting: [OutboxPath]
    let keptFolders: [OutboxPath]
  }

  private enum Watch: Equatable {
    /// The outbox, or an `@NAME` folder.
    case items(folder: [UInt8]?)
    /// The folder that holds the outbox under this name. An open folder raises no hint of its own deletion.
    case parent(of: [UInt8])
  }

  /// As `OutboxLedger` gives it.
  var migrationTime: Int64 = .min
  private let anchor: AnchoredFolder
  private let rules: OutboxRules
  private let excluded: ExcludePatterns
  private let home: Home
  private let view: Locked<View>
  private let sent: SentFolder
  private let known: @Sendable () -> Known
  private let tell: @Sendable (OutboxEvent) -> Void
  private let inotify = try? FolderWatch()
  private var watches: [Int32: Watch] = [:]
  private var problems: Set<String> = []
  /// Tells a rename within the outbox from a move into it.
  private var lastCookie: UInt32 = 0
  private var isOnOtherDisk: Bool = false
  private var missingSince: ContinuousClock.Instant?
  /// When the missing `@` folders are to be made. Nil if none is missing.
  private var remakeTime: ContinuousClock.Instant? = .now

  init(
    _ anchor: AnchoredFolder, rules: OutboxRules, home: Home, view: Locked<View>, sent: SentFolder,
    known: @escaping @Sendable () -> Known, tell: @escaping @Sendable (OutboxEvent) -> Void
  ) {
    self.anchor = anchor
    self.rules = rules
    self.home = home
    self.view = view
    self.sent = sent
    self.known = known
    self.tell = tell
    excluded = ExcludePatterns(rules.exclude)
  }

  /// `firstDeadline` is what a `scan` has returned.
  mutating func run(until firstDeadline: ContinuousClock.Instant) async throws {
    var nextScan: ContinuousClock.Instant = firstDeadline
    while true {
      while let hints = try await hints(before: nextScan), follow(hints) {
        // In a flood, a moment's rest lets hints gather, and one look serve many.
        if OutboxLimits.floodHints.contains(hints.count) { try await Task.sleep(for: OutboxLimits.floodRest) }
      }
      nextScan = scan()
    }
  }

  private func hints(before deadline: ContinuousClock.Instant) async throws -> [FolderWatch.Hint]? {
    try Task.checkCancellation()
    guard .now < deadline else { return nil }
    // Hints lost at the deadline do not matter, since a scan follows.
    return try await within(deadline - .now) {
      [inotify, anchor, isOnOtherDisk, root = view.withLock { $0.folder?.root }] in
      guard let inotify else { try await untilCancelled() }
      guard isOnOtherDisk, let root else { return await inotify.next() }
      // A disk that is detached while a folder on it is open raises no hint.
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

  /// Returns false if only a full scan will do.
  private mutating func follow(_ hints: [FolderWatch.Hint]) -> Bool {
    var changes: [(notice: ItemNotice, isRemoved: Bool)] = []
    var positions: [OutboxPath: Int] = [:]
    var isEnough: Bool = missingSince == nil
    for hint in hints {
      guard case .item(let number, let name, let change) = hint, watches[number] != .parent(of: name) else {
        isEnough = false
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
        isEnough = false
        continue
      }
      // If it has come back, another hint follows.
      guard
        case .success(let status) = Result(catching: { isRemoved ? nil : try finder.status(of: notice.path) }),
        status.flatMap({ finder.outbox?.isDeviceFolder(notice.path, $0) }) != true
      else {
        isEnough = false
        continue
      }
      notice.appearance = appearance(of: notice.path, status)
      notices.append(notice)
    }
    if !notices.isEmpty { tell(.noticed(notices)) }
    return isEnough
  }

  /// Returns when the next one is due.
  mutating func scan() -> ContinuousClock.Instant {
    // Making the outbox again at once would get in the way of whoever is replacing it.
    missingSince = (try? anchor.path.resolved()) == nil ? missingSince ?? .now : nil
    if let missingSince, .now - missingSince < OutboxLimits.remakeDelay {
      return .now + OutboxLimits.remakePoll
    }
    var found: [String] = []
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
      let unmade: [String] = problem { try mendDeviceFolders(in: folder) }
      // Watching comes before listing, so nothing falls between the two.
      var watched: [[UInt8]] = watches.values.compactMap {
        if case .items(let name) = $0 { name } else { nil }
      }
      var listing: OutboxFolder.Listing
      repeat {
        found = watch(watched)
        listing = try folder.list()
      } while Set(exchange(&watched, with: listing.deviceFolders)) != Set(listing.deviceFolders)
      found += recover(listing.crossed, in: folder)
      found += unmade + listing.unread.values
      isFullyWatched = found.isEmpty && !folder.isRemote
      var finder = ItemFinder(folder)
      view.withLock {
        $0 = View(folder: folder, downloads: $0.downloads.filter { (try? finder.status(of: $0.key)) != nil })
      }
      // The oldest drop goes first.
      listing.items.sort { $0.status.changed < $1.status.changed }
      let notices: [ItemNotice] = listing.items.map {
        ItemNotice(path: $0.path, appearance: appearance(of: $0.path, $0.status))
      }
      tell(.listed(notices, unread: Set(listing.unread.keys)))
    } catch {
      found = ["\(error)"]
    }
    for problem in found where !problems.contains(problem) { sent.warn(problem) }
    problems = Set(found)
    let isCalm: Bool = isFullyWatched && remakeTime == nil
    return .now + (isCalm ? OutboxLimits.watchedScanInterval : OutboxLimits.unwatchedScanInterval)
  }

  /// An outbox that was renamed takes its items along, and so out of the queue.
  private func warnOfItems(leftIn previous: OutboxFolder) {
    var finder = ItemFinder(previous)
    let count: Int = known().waiting.count { (try? finder.status(of: $0)) != nil }
    guard count > 0 else { return }
    sent.warn(
      "the outbox was renamed or moved, which took \(counted(count, "item")) out of the queue. "
        + "Only what is in \"\(anchor.path)\" is sent.")
  }

  /// Making a deleted folder again at once would make `rm -r` of the whole outbox fail.
  private mutating func mendDeviceFolders(in outbox: OutboxFolder) throws {
    let folders = DeviceFolders(root: outbox.root, devices: home.store.devices)
    try folders.encloseStrayFiles()
    if let remakeTime, remakeTime <= .now { try folders.makeMissing() }
    remakeTime = folders.areComplete ? nil : remakeTime ?? .now + OutboxLimits.remakeDelay
  }

  /// Settles the moves to another disk that were cut off. Returns what went wrong.
  private func recover(_ crossed: [Directory], in outbox: OutboxFolder) -> [String] {
    var finder = ItemFinder(outbox)
    var found: [String] = crossed.flatMap { folder in problem { try sent.recover(folder) } }
    for item in known().keptFolders {
      guard let folder = try? finder.folder(holding: item), let tree = try? folder.scan(item.name) else {
        continue
      }
      for names in Set(tree.unfinishedMoves.map { tree.names(leadingTo: tree.manifest.parent(of: $0)) }) {
        found += problem { try sent.recover(try folder.openDirectory(along: names), within: names) }
      }
    }
    return found
  }

  /// Also keeps the list of downloads up to date.
  private func appearance(of path: OutboxPath, _ status: FileStatus?) -> ItemAppearance? {
    if matchesAnyGlob(path.name, rules.unfinished) { view.withLock { $0.downloads[path] = status?.modified } }
    guard let status else { return nil }
    var appearance = ItemAppearance(
      of: anchor.path.appending(path.bytes), status, rules: rules, excluded: excluded)
    if status.changed.seconds <= migrationTime { appearance.looksMadeHere = false }
    return appearance
  }

  /// Returns what went wrong.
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

/// What went wrong in `body`, if anything did.
private func problem(in body: () throws -> Void) -> [String] {
  do { try body() } catch { return ["\(error)"] }
  return []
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
