import FerryHome
import NearbyPlatform
import NearbyResources
import NearbyWire

/// Decides whether an item is finished. It scans the item, so its calls block.
struct Inspector: Sendable {
  let view: OutboxWatcher.View
  let rules: OutboxRules
  /// Nil unless arrivals land in this outbox.
  let relay: Relay?

  func inspect(_ job: ItemJob, isFolder: Bool) -> InspectionFinding {
    let began: ContinuousClock.Instant = .now
    let stamp: UInt64? = isFolder ? (try? view.folder.status(of: job.path))?.stamp : nil
    let verdict: InspectionFinding.Verdict
    do {
      verdict = try judge(try view.folder.scan(job.path), job, began: began)
    } catch {
      let status: Result<FileStatus?, any Error> = Result { try view.folder.status(of: job.path) }
      verdict =
        if case .success(nil) = status { .gone } else if Setback(error) == .sourceChanged {
          .notYet(0, wait: rules.fileSettle, reason: "settling")
        } else { .failed(FerryError(error).message) }
    }
    return InspectionFinding(verdict: verdict, cost: .now - began, folderStamp: stamp)
  }

  /// The item's list for sending. Nil unless it is still what was found ready.
  func reopen(_ job: ItemJob) -> SourceTree? {
    guard let tree = try? view.folder.scan(job.path), tree.fingerprint == job.history.version?.fingerprint
    else {
      return nil
    }
    let isFresh: Bool = job.history.lastInspection.map { .now - $0 < OutboxLimits.freshInspection } ?? false
    return isFresh || tree.isFreeOfWriters ? tree : nil
  }

  private func judge(_ tree: SourceTree, _ job: ItemJob, began: ContinuousClock.Instant) throws
    -> InspectionFinding.Verdict
  {
    let quiet: Duration = quietTime(of: tree, job.history, before: began)
    let (writers, written): (File.Writers, LocalPath?) = try tree.writers()
    // Looking at a huge folder must not take most of the time.
    let poll: Duration = max(OutboxLimits.writerPoll, (.now - began) * 4)
    if let written {
      return .notYet(tree.fingerprint, wait: poll, reason: "\"\(written)\" is still open for writing")
    }
    if let download = tree.isEmptyFile ? download(replacing: job.path) : download(inside: tree) {
      return .notYet(tree.fingerprint, wait: poll, reason: "\"\(download)\" is still being downloaded")
    }
    let isToBeFilled: Bool =
      tree.hasOnlyFolders && job.path.queued == nil && (job.history.isKept || !job.history.wasMovedIn)
    if isToBeFilled, job.history.isKept || quiet >= OutboxLimits.emptyFolderTime { return .empty }
    let settle: Duration =
      isToBeFilled
      ? OutboxLimits.emptyFolderTime : settleTime(of: tree, job.history, seesWriters: writers != .unknown)
    guard quiet >= settle else {
      return .notYet(tree.fingerprint, wait: settle - quiet, reason: "settling")
    }
    let size: ItemSize = ItemSize(bytes: tree.manifest.totalBytes, entries: tree.manifest.count)
    let mayCircle: Bool = job.path.queued == nil && !job.history.wasResumed
    return .ready(
      tree.fingerprint, size, holders: mayCircle ? try relay?.holders(of: tree.manifest) ?? [] : [])
  }

  private func settleTime(of tree: SourceTree, _ history: ItemHistory, seesWriters: Bool) -> Duration {
    var settle: Duration = rules.fileSettle
    // A writer that has come back once will probably come back again.
    if tree.isFolder || history.closes > 1 { settle = max(settle, rules.folderSettle) }
    if tree.isEmptyFile { settle = max(settle, rules.emptyFileSettle) }
    return seesWriters && !view.folder.isRemote ? settle : max(settle, rules.unleasedSettle)
  }

  /// Taken as of the scan's start, since what changed during a long scan may have been missed.
  private func quietTime(of tree: SourceTree, _ history: ItemHistory, before began: ContinuousClock.Instant)
    -> Duration
  {
    // Another machine's clock cannot be trusted, so there only watching the item stay the same counts.
    var quiet: Duration = view.folder.isRemote ? .zero : max(tree.newestChange.age - (.now - began), .zero)
    if let version = history.version, version.fingerprint == tree.fingerprint {
      quiet = max(quiet, began - version.since)
    }
    return history.lastHint.map { min(quiet, began - $0) } ?? quiet
  }

  /// The download that a browser will put in the place of an empty file.
  private func download(replacing item: OutboxPath) -> LocalPath? {
    // Firefox puts random letters before the extension, so only the stem is compared.
    let stem: [UInt8] =
      item.name.prefix(1) + item.name.dropFirst().prefix { $0 != UInt8(ascii: ".") } + ".".utf8
    return view.downloads.first { other, modified in
      other.folder == item.folder && other.name.starts(with: stem)
        && modified.age < OutboxLimits.abandonedDownload
    }.map { LocalPath(bytes: $0.key.name) }
  }

  private func download(inside tree: SourceTree) -> LocalPath? {
    guard tree.isFolder else { return nil }
    let manifest: Manifest = tree.manifest
    let oldest: Int64 = FileTime.now.seconds - OutboxLimits.abandonedDownload.components.seconds
    return manifest.indices.first { index in
      manifest[index].kind == .file && manifest[index].seconds > oldest
        && matchesAnyGlob(manifest.name(of: index), rules.unfinished)
    }.map { LocalPath(bytes: manifest.path(of: $0)) }
  }
}

extension SourceTree {
  var isFolder: Bool { manifest[0].kind == .folder }
  /// False also if that cannot be found out because a file has gone.
  var isFreeOfWriters: Bool { (try? writers()).map { $0.path == nil } ?? false }

  fileprivate var isEmptyFile: Bool { manifest[0].kind == .file && manifest.totalBytes == 0 }
  fileprivate var hasOnlyFolders: Bool {
    !hasUnreadableItems && manifest.indices.allSatisfy { manifest[$0].kind == .folder }
  }
}
