import FerryHome
import NearbyPlatform
import NearbyResources
import NearbyWire

/// Decides whether outbox items have finished changing and can be sent.
///
/// `Outbox` creates an inspector for each group of jobs, and passes the findings to `OutboxScheduler`. An
/// item is ready only if no process has it open for writing and it has been unchanged for its settle time.
/// All methods block.
struct Inspector {
  private var finder: ItemFinder
  private let downloads: [OutboxPath: FileTime]
  private let rules: OutboxRules

  init(_ view: OutboxWatcher.View, rules: OutboxRules) {
    finder = ItemFinder(view.folder)
    downloads = view.downloads
    self.rules = rules
  }

  /// Scans an item and returns whether it is ready to send. A copied folder that has been empty for
  /// `OutboxLimits.emptiedCopyLifetime` is removed. `loopGuard` is nil unless received files land in an
  /// outbox.
  mutating func inspect(_ job: ItemJob, loopGuard: LoopGuard?) -> InspectionFinding {
    let began: ContinuousClock.Instant = .now
    var verdict: InspectionFinding.Verdict = .gone
    do {
      if job.path.queued?.absenceOfDisk == nil, let folder = try finder.folder(holding: job.path) {
        verdict = try inspect(job, in: folder, began: began, loopGuard: loopGuard)
      }
    } catch {
      let hasChanged: Bool =
        FailureKind(error) == .sourceChanged || (error as? SystemError)?.isMissing == true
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

  /// Scans an item again just before it is offered. Returns nil if the item cannot be read, is no longer the
  /// version that was found ready, or has a writer. Writers are not checked again within
  /// `OutboxLimits.freshInspection` of the last inspection.
  mutating func reopen(_ job: ItemJob) -> SourceTree? {
    guard job.path.queued?.absenceOfDisk == nil, let folder = try? finder.folder(holding: job.path),
      let tree = try? folder.scan(
        job.path.localName, as: job.path.name, options: job.options(exclude: rules.exclude))
    else { return nil }
    let isPlainFile: Bool = tree.manifest[0].kind == .file
    let item: ItemSnapshot = .tree(tree)
    let version: UInt128 = isPlainFile ? UInt128(tree.stamps[0]) : item.version(for: job)
    guard version == job.history.version?.fingerprint else { return nil }
    let isFresh: Bool = job.history.lastInspection.map { .now - $0 < OutboxLimits.freshInspection } ?? false
    return isFresh || item.isFreeOfWriters(in: folder) ? tree : nil
  }

  /// Returns why a missing item may come back, or nil if it has gone for good. Its disk may be mounted again,
  /// and only a full scan can show whether its `@NAME` folder was deleted or renamed.
  private mutating func reasonToWait(forMissing path: OutboxPath) -> String? {
    guard path.queued?.disk == nil else { return path.queued?.absenceOfDisk }
    return (try? finder.folder(holding: path)) == nil ? "it is not there just now" : nil
  }

  private func inspect(
    _ earlier: ItemJob, in folder: Directory, began: ContinuousClock.Instant, loopGuard: LoopGuard?
  ) throws -> InspectionFinding.Verdict {
    var job: ItemJob = earlier
    job.history.unsettledPaths = []
    var item: ItemSnapshot? = try ItemSnapshot(of: job, in: folder, exclude: rules.exclude)
    if let kind = job.history.keeping, let tree = item?.folder {
      if kind == .copy, tree.hasOnlyFolders {
        let isDue: Bool = tree.idleTime >= OutboxLimits.emptiedCopyLifetime && tree.excluded.isEmpty
        return isDue && tree.removeEmptyFolders(from: folder) ? .gone : .empty
      }
      job.history.unsettledPaths = try unsettledPaths(in: tree, keptAs: kind, within: folder)
    }
    if !job.history.unsettledPaths.isEmpty {
      item = try ItemSnapshot(of: job, in: folder, exclude: rules.exclude)
    }
    guard let item else { return .gone }
    return try judge(item, in: folder, job, began: began, loopGuard: loopGuard)
  }

  /// Returns the absolute paths of the files in a kept folder that are still changing and should be left out,
  /// so that the rest can be sent. Returns no paths while the folder as a whole should still wait.
  private func unsettledPaths(in tree: SourceTree, keptAs kind: KeptFolderKind, within folder: Directory)
    throws
    -> [String]
  {
    let patience: Duration = max(rules.folderSettle, kind == .toFill ? .zero : OutboxLimits.copyPatience)
    guard tree.idleTime >= patience, download(inside: tree) == nil else { return [] }
    let unsettled: [Int] = try tree.unsettledFiles(within: rules.folderSettle)
    guard unsettled.count < tree.files.count else { return [] }
    let place: LocalPath = try folder.path.resolved()
    return unsettled.map {
      String(decoding: place.appending(tree.manifest.path(of: $0)).bytes, as: UTF8.self)
    }
  }

  /// Decides whether a scanned item is ready, or how long to wait before the next inspection.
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
      // The wait grows with the scan's duration, so that a huge folder is not scanned most of the time.
      return .notYet(version, wait: max(OutboxLimits.writerPoll, (.now - began) * 4), reason: reason)
    }
    if job.history.isKept, item.folder?.unfinishedMoves.isEmpty == false {
      return .notYet(
        version, wait: OutboxLimits.writerPoll, reason: "an earlier move to Sent is not finished")
    }

    var settle: Duration = rules.fileSettle
    // A writer that has reopened the file once will probably reopen it again.
    if item.folder != nil || job.history.closes > 1 { settle = max(settle, rules.folderSettle) }
    if isEmptyFile { settle = max(settle, rules.emptyFileSettle) }
    if writers == .unknown || isRemote { settle = max(settle, rules.unleasedSettle) }
    if item.folder?.hasOnlyFolders == true, isInOutbox, job.history.isKept || !job.history.wasMovedIn {
      guard job.history.unsettledPaths.isEmpty else {
        return .notYet(version, wait: settle, reason: "settling")
      }
      if job.history.keeping == .toFill || quiet >= OutboxLimits.emptyFolderTime { return .empty }
      settle = OutboxLimits.emptyFolderTime
    }
    guard quiet >= settle else {
      // The reason names the folder's newest file, since one file that keeps changing can delay the whole
      // folder.
      let latest: String? = item.folder?.latestFile.map { " (\"\($0)\" changed last)" }
      return .notYet(version, wait: settle - quiet, reason: "settling" + (latest ?? ""))
    }
    let holders: [DeviceID]? = isInOutbox ? try loopGuard?.holders(of: item) : nil
    return .ready(
      version, item.size, holders: holders ?? [], list: job.history.isKept ? item.folder : nil,
      unsettledPaths: job.history.unsettledPaths)
  }

  /// Returns how long the item had been unchanged when the scan began. The scan's own duration does not
  /// count, since the scan may have missed changes during that time.
  private func quietTime(
    of item: ItemSnapshot, as fingerprint: UInt128, _ history: ItemHistory,
    before began: ContinuousClock.Instant, isRemote: Bool
  ) -> Duration {
    // A remote machine's clock cannot be trusted, so a remote item counts as quiet only for as long as it has
    // been observed unchanged.
    var quiet: Duration = isRemote ? .zero : max(item.newestChange.age - (.now - began), .zero)
    if let version = history.version, version.fingerprint == fingerprint {
      quiet = max(quiet, began - version.since)
    }
    return history.lastHint.map { min(quiet, began - $0) } ?? quiet
  }

  /// Returns the name of an active download that a browser will rename over this empty file, if there is one.
  private func download(replacing item: OutboxPath) -> LocalPath? {
    // Firefox puts random letters before the extension, so only the stem is compared.
    let stem: [UInt8] =
      item.name.prefix(1) + item.name.dropFirst().prefix { $0 != UInt8(ascii: ".") } + ".".utf8
    return downloads.first { other, modified in
      other.folder == item.folder && other.name.starts(with: stem)
        && modified.age < OutboxLimits.abandonedDownload
    }.map { LocalPath(bytes: $0.key.name) }
  }

  /// Returns the path of an unfinished download in the folder that was written recently, if there is one.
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
