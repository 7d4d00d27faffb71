import FerryHome
import NearbyPlatform
import NearbyResources
import NearbyWire

/// Decides whether an item is finished.
enum Readiness: Sendable {
  case ready(SourceTree)
  case notYet(Duration, reason: String, fingerprint: UInt128)

  /// What the outbox has seen of the item so far.
  struct History: Sendable {
    var lastHint: ContinuousClock.Instant?
    /// How often a writer has closed it.
    var closes: Int = 0
    /// Its state at the last look, and since when it has been so.
    var stable: (fingerprint: UInt128, since: ContinuousClock.Instant)?
  }

  /// Scans the item, so it blocks.
  init(
    _ item: OutboxPath, in folder: OutboxFolder, history: History, downloads: [OutboxPath: FileTime],
    rules: OutboxRules
  ) throws {
    let began: ContinuousClock.Instant = .now
    let tree: SourceTree = try SourceTree(item, in: try folder.folder(holding: item))
    // The age is taken as of the scan's start: what changed during a long scan may have been missed.
    let age: Duration = tree.newestChange.age - (.now - began)
    let isRemote: Bool = folder.root.isRemote
    let (writers, written): (File.Writers, LocalPath?) = try tree.writers()
    // Looking at a huge folder must not take most of the time.
    let poll: Duration = max(OutboxLimits.writerPoll, (.now - began) * 4)
    if let written {
      self = .notYet(poll, reason: "\"\(written)\" is still open for writing", fingerprint: tree.fingerprint)
      return
    }
    let download: LocalPath? =
      tree.isEmptyFile
      ? Self.download(replacing: item, among: downloads) : Self.download(inside: tree, rules: rules)
    if let download {
      self = .notYet(poll, reason: "\"\(download)\" is still being downloaded", fingerprint: tree.fingerprint)
      return
    }
    var settle: Duration = rules.fileSettle
    // A writer that has come back once will probably come back again.
    if tree.manifest[0].kind == .folder || history.closes > 1 { settle = max(settle, rules.folderSettle) }
    if tree.isEmptyFile { settle = max(settle, rules.emptyFileSettle) }
    if writers == .unknown || isRemote { settle = max(settle, rules.unleasedSettle) }
    // Another machine's clock cannot be trusted, so there only watching the item stay the same counts.
    var quiet: Duration = isRemote ? .zero : max(age, .zero)
    if let stable = history.stable, stable.fingerprint == tree.fingerprint {
      quiet = max(quiet, began - stable.since)
    }
    if let lastHint = history.lastHint { quiet = min(quiet, began - lastHint) }
    self =
      quiet >= settle
      ? .ready(tree) : .notYet(settle - quiet, reason: "settling", fingerprint: tree.fingerprint)
  }

  /// The download that a browser will put in the place of an empty file.
  private static func download(replacing item: OutboxPath, among downloads: [OutboxPath: FileTime])
    -> LocalPath?
  {
    // Firefox puts random letters before the extension, so only the stem is compared.
    let stem: [UInt8] =
      item.name.prefix(1) + item.name.dropFirst().prefix { $0 != UInt8(ascii: ".") } + ".".utf8
    return downloads.first { other, modified in
      other.folder == item.folder && other.name.starts(with: stem)
        && modified.age < OutboxLimits.abandonedDownload
    }.map { LocalPath(bytes: $0.key.name) }
  }

  private static func download(inside tree: SourceTree, rules: OutboxRules) -> LocalPath? {
    let manifest: Manifest = tree.manifest
    let oldest: Int64 = FileTime.now.seconds - OutboxLimits.abandonedDownload.components.seconds
    return manifest.indices.dropFirst().first { index in
      manifest[index].kind == .file && manifest[index].seconds > oldest
        && matchesAnyGlob(manifest.name(of: index), rules.unfinished)
    }.map { LocalPath(bytes: manifest.path(of: $0)) }
  }
}

extension SourceTree {
  /// Scans an outbox item that lies in `folder`, there perhaps under another name.
  convenience init(_ item: OutboxPath, in folder: Directory, as name: [UInt8]? = nil) throws {
    let root: SourceRoot = SourceRoot(
      path: folder.path.appending(name ?? item.name), name: item.name, followsLink: false)
    try self.init(scanning: [root])
  }

  fileprivate var isEmptyFile: Bool { manifest[0].kind == .file && manifest.totalBytes == 0 }
}
