import FerryHome
import NearbyPlatform
import NearbyResources
import NearbyWire

/// Decides whether items are finished. Its calls block.
struct Inspector {
  private var finder: ItemFinder
  private let downloads: [OutboxPath: FileTime]
  private let rules: OutboxRules

  init(_ view: OutboxWatcher.View, rules: OutboxRules) {
    finder = ItemFinder(view.folder)
    downloads = view.downloads
    self.rules = rules
  }

  /// `loopGuard` is nil unless arrivals land in the outbox.
  mutating func inspect(_ job: ItemJob, loopGuard: LoopGuard?) -> InspectionFinding {
    let began: ContinuousClock.Instant = .now
    var verdict: InspectionFinding.Verdict = .gone
    do {
      if job.path.queued?.absenceOfDisk == nil, let folder = try finder.folder(holding: job.path) {
        verdict = try inspect(job, in: folder, began: began, loopGuard: loopGuard)
      }
    } catch {
      let hasChanged: Bool = Setback(error) == .sourceChanged || (error as? SystemError)?.isMissing == true
      verdict =
        hasChanged
        ? .notYet(0, wait: OutboxLimits.writerPoll, reason: "settling") : .failed(FerryError(error).message)
      if case .success(nil) = Result(catching: { try finder.status(of: job.path) }) { verdict = .gone }
    }
    if case .gone = verdict, let reason = reasonToWait(forMissing: job.path) {
      verdict = .notYet(0, wait: OutboxLimits.unwatchedScanInterval, reason: reason)
    }
    return InspectionFinding(verdict: verdict, cost: .now - began)
  }

  /// The item's list for sending. Nil unless it is still what was found ready.
  mutating func reopen(_ job: ItemJob) -> SourceTree? {
    guard job.path.queued?.absenceOfDisk == nil, let folder = try? finder.folder(holding: job.path),
      let tree = try? folder.scan(
        job.path.localName, as: job.path.name, options: job.options(exclude: rules.exclude))
    else { return nil }
    let isPlain: Bool = tree.manifest[0].kind == .file
    let item: ItemSnapshot = .tree(tree)
    guard (isPlain ? UInt128(tree.stamps[0]) : item.version(for: job)) == job.history.version?.fingerprint
    else { return nil }
    let isFresh: Bool = job.history.lastInspection.map { .now - $0 < OutboxLimits.freshInspection } ?? false
    return isFresh || item.isFreeOfWriters(in: folder) ? tree : nil
  }

  /// A disk may come back, and only a scan can tell whether an `@` folder was deleted or renamed.
  private mutating func reasonToWait(forMissing path: OutboxPath) -> String? {
    guard path.queued?.disk == nil else { return path.queued?.absenceOfDisk }
    return (try? finder.folder(holding: path)) == nil ? "it is not there just now" : nil
  }

  private func inspect(
    _ earlier: ItemJob, in folder: Directory, began: ContinuousClock.Instant, loopGuard: LoopGuard?
  ) throws -> InspectionFinding.Verdict {
    var job: ItemJob = earlier
    job.history.restless = []
    var item: ItemSnapshot? = try ItemSnapshot(of: job, in: folder, exclude: rules.exclude)
    if let keeping = job.history.keeping, let tree = item?.folder {
      if keeping == .copy, tree.hasOnlyFolders {
        let isDue: Bool = tree.idleTime >= OutboxLimits.emptiedCopyLifetime && tree.excluded.isEmpty
        return isDue && tree.removeEmptyFolders(from: folder) ? .gone : .empty
      }
      job.history.restless = try restlessFiles(in: tree, keptAs: keeping, within: folder)
    }
    if !job.history.restless.isEmpty { item = try ItemSnapshot(of: job, in: folder, exclude: rules.exclude) }
    return try item.map { try judge($0, in: folder, job, began: began, loopGuard: loopGuard) } ?? .gone
  }

  /// The paths of the files that the rest of a kept folder no longer waits for.
  private func restlessFiles(in tree: SourceTree, keptAs keeping: Keeping, within folder: Directory) throws
    -> [String]
  {
    let patience: Duration = max(rules.folderSettle, keeping == .toFill ? .zero : OutboxLimits.copyPatience)
    guard tree.idleTime >= patience, download(inside: tree) == nil else { return [] }
    let restless: [Int] = try tree.restlessFiles(within: rules.folderSettle)
    guard restless.count < tree.files.count else { return [] }
    let place: LocalPath = try folder.path.resolved()
    return restless.map { String(decoding: place.appending(tree.manifest.path(of: $0)).bytes, as: UTF8.self) }
  }

  private func judge(
    _ item: ItemSnapshot, in folder: Directory, _ job: ItemJob, began: ContinuousClock.Instant,
    loopGuard: LoopGuard?
  ) throws -> InspectionFinding.Verdict {
    let isInOutbox: Bool = job.path.queued == nil
    let isRemote: Bool = isInOutbox && finder.outbox?.isRemote == true
    let version: UInt128 = item.version(for: job)
    let quiet: Duration = quietTime(of: item, as: version, job.history, before: began, isRemote: isRemote)
    let (writers, written): (File.Writers, LocalPath?) = try item.writers(in: folder)
    let isEmptyFile: Bool =
      item.size.bytes == 0 && item.folder == nil && item.entries[0].attributes.kind == .file
    let download: LocalPath? =
      isEmptyFile ? download(replacing: job.path) : item.folder.flatMap(download(inside:))
    if let reason = written.map({ "\"\($0)\" is still open for writing" })
      ?? download.map({ "\"\($0)\" is still being downloaded" })
    {
      // Looking at a huge folder must not take most of the time.
      return .notYet(version, wait: max(OutboxLimits.writerPoll, (.now - began) * 4), reason: reason)
    }
    if job.history.isKept, item.folder?.unfinishedMoves.isEmpty == false {
      return .notYet(
        version, wait: OutboxLimits.writerPoll, reason: "an earlier move to Sent is not finished")
    }

    var settle: Duration = rules.fileSettle
    // A writer that has come back once will probably come back again.
    if item.folder != nil || job.history.closes > 1 { settle = max(settle, rules.folderSettle) }
    if isEmptyFile { settle = max(settle, rules.emptyFileSettle) }
    if writers == .unknown || isRemote { settle = max(settle, rules.unleasedSettle) }
    if item.folder?.hasOnlyFolders == true, isInOutbox, job.history.isKept || !job.history.wasMovedIn {
      guard job.history.restless.isEmpty else { return .notYet(version, wait: settle, reason: "settling") }
      if job.history.keeping == .toFill || quiet >= OutboxLimits.emptyFolderTime { return .empty }
      settle = OutboxLimits.emptyFolderTime
    }
    guard quiet >= settle else {
      // In a folder, one restless file may be what holds the others back.
      let latest: String? = item.folder?.latestFile.map { " (\"\($0)\" changed last)" }
      return .notYet(version, wait: settle - quiet, reason: "settling" + (latest ?? ""))
    }
    let holders: [DeviceID]? = isInOutbox ? try loopGuard?.holders(of: item) : nil
    return .ready(
      version, item.size, holders: holders ?? [], list: job.history.isKept ? item.folder : nil,
      restless: job.history.restless)
  }

  /// Taken as of the scan's start, since what changed during a long scan may have been missed.
  private func quietTime(
    of item: ItemSnapshot, as fingerprint: UInt128, _ history: ItemHistory,
    before began: ContinuousClock.Instant, isRemote: Bool
  ) -> Duration {
    // Another machine's clock cannot be trusted, so there only watching the item stay the same counts.
    var quiet: Duration = isRemote ? .zero : max(item.newestChange.age - (.now - began), .zero)
    if let version = history.version, version.fingerprint == fingerprint {
      quiet = max(quiet, began - version.since)
    }
    return history.lastHint.map { min(quiet, began - $0) } ?? quiet
  }

  /// The download that a browser will put in the place of an empty file.
  private func download(replacing item: OutboxPath) -> LocalPath? {
    // Firefox puts random letters before the extension, so only the stem is compared.
    let stem: [UInt8] =
      item.name.prefix(1) + item.name.dropFirst().prefix { $0 != UInt8(ascii: ".") } + ".".utf8
    return downloads.first { other, modified in
      other.folder == item.folder && other.name.starts(with: stem)
        && modified.age < OutboxLimits.abandonedDownload
    }.map { LocalPath(bytes: $0.key.name) }
  }

  private func download(inside tree: SourceTree) -> LocalPath? {
    let manifest: Manifest = tree.manifest
    let oldest: Int64 = FileTime.now.seconds - OutboxLimits.abandonedDownload.components.seconds
    return manifest.indices.first { index in
      manifest[index].kind == .file && manifest[index].seconds > oldest
        && matchesAnyGlob(manifest.name(of: index), rules.unfinished)
    }.map { LocalPath(bytes: manifest.path(of: $0)) }
  }
}

extension SourceTree {
  fileprivate var latestFile: LocalPath? {
    files.max { manifest[$0].seconds < manifest[$1].seconds }.map { LocalPath(bytes: manifest.path(of: $0)) }
  }
}
