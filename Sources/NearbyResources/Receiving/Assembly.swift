import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Builds a complete, verified copy of a group of items in the staging area, and fetches as little as
/// possible to do so.
///
/// `Fetcher` runs one assembly for each group, on the blocking threads. Bytes that an earlier attempt staged
/// count only after their digests match the sender's. New bytes are fetched before that comparison, so a
/// resumed transfer makes progress at once.
final class Assembly {
  private let tree: StagedTree
  private let manifest: Manifest
  private let client: ContentClient
  private let options: ReceiveOptions
  private let space: SpacePromise
  private let stock: RelayStock?
  private let writer: TreeWriter
  /// The entries that will not be merged into the inbox's folders, and so must be staged even if the inbox
  /// has identical files.
  private var alwaysStaged = RangeSet<Int>()

  init(
    _ tree: StagedTree, client: ContentClient, options: ReceiveOptions, space: SpacePromise,
    stock: RelayStock?
  ) {
    self.stock = stock
    self.tree = tree
    self.client = client
    self.options = options
    self.space = space
    manifest = tree.manifest
    writer = TreeWriter(tree)
  }

  func run() async throws {
    try tree.checkUpdate(under: options)
    tree.findings.withLock { $0.isFromStranger = options.isStranger }
    let held: [Int: Int64] = try tree.keepEarlierFiles()
    let existing: ExistingFiles = try findExistingFiles()
    writer.adopt(held)

    // First pass: fetch the bytes that are not staged and that have no older version in the inbox.
    var fresh: [Range<Int64>] = []
    for index in tree.indices where existing[index] == nil {
      fresh.extend(with: manifest.content(of: index).dropFirst(Int(held[index] ?? 0)))
    }
    try promiseSpace(for: fresh)
    try await client.advance(by: held.values.reduce(tree.survey?.settledBytes ?? 0, +))
    try tree.makeFolders()
    try await fetch(fresh)

    // Second pass: compare the staged bytes and the inbox's files with the source, and fetch what differs.
    let differing: [Int: [Range<Int64>]] = try await compare(held: held, existing: existing)
    alwaysStaged = try entriesNeededWhole { existing[$0] != nil && held[$0] == nil && differing[$0] == nil }
    var wanted: [Range<Int64>] = []
    for index in tree.indices where existing[index] != nil || differing[index] != nil {
      let missing: [Range<Int64>] = try await missingParts(of: index, held[index], differing[index], existing)
      for range in missing { wanted.extend(with: range) }
    }
    try promiseSpace(for: wanted)
    try await fetch(wanted)

    try writer.finish()
  }

  /// Whether files in the inbox may be reused instead of fetched. Reuse reveals the inbox's contents, so it
  /// needs a sender that is trusted and is no stranger.
  private var usesInbox: Bool { options.trustsSender && !options.isStranger }

  private func findExistingFiles() throws -> ExistingFiles {
    guard usesInbox else { return try ExistingFiles(manifest, at: [], in: tree.area) }
    var existing = try ExistingFiles(manifest, at: tree.indices, in: tree.area)
    if options.onConflict == .replace || tree.arrangement == .update { existing.forgetLookalikes() }
    if let survey = tree.survey { existing.addRenamed(survey) }
    tree.findings.withLock { $0.existing = existing }
    return existing
  }

  /// Returns the entries that must be staged even if the inbox has them: every entry of a separate copy, and
  /// the entries of each repository that cannot be merged. The set is empty for an update, and if the inbox's
  /// files are not reused at all.
  private func entriesNeededWhole(isIdentical: (Int) -> Bool) throws -> RangeSet<Int> {
    guard usesInbox, tree.arrangement != .update else { return RangeSet() }
    guard tree.arrangement == .merge else { return RangeSet(manifest.indices) }
    let repositories = Repositories(in: tree, onConflict: options.onConflict)
    return RangeSet(
      try tree.items.flatMap { try repositories.clashing(in: $0) { index, _, _ in isIdentical(index) } })
  }

  /// Fetches `ranges` into the staged tree. Files that fit in one chunk are created by parallel tasks.
  private func fetch(_ ranges: [Range<Int64>]) async throws {
    stock?.expect(ranges, in: tree)
    // The inbox's descriptor is used, because one that outlived the attempt would keep the area locked.
    let writeBack = EarlyWriteBack(near: tree.area.inbox)
    try await withThrowingTaskGroup(of: Void.self) { group in
      var running: Int = 0
      try await client.fetchBytes(ranges) { chunk in
        try space.use(chunk.range.count, in: tree.area.inbox)
        let wholeFiles: [Manifest.Piece] = try writer.writeParts(of: chunk)
        guard !wholeFiles.isEmpty else {
          stock?.add(chunk.range)
          return
        }
        if running == EngineLimits.fileCreators {
          try await group.next()
        } else {
          running += 1
        }
        group.addTask { [tree, stock] in
          try tree.createFiles(wholeFiles, from: chunk)
          writeBack.note(files: wholeFiles.count, bytes: chunk.range.count)
          stock?.add(chunk.range)
        }
      }
      try await group.waitForAll()
    }
  }

  /// Compares each staged file, or else the inbox's file of the same size, with the sender's digests. `held`
  /// has the sizes of the staged files. Returns the content ranges that differ, by manifest index.
  private func compare(held: [Int: Int64], existing: ExistingFiles) async throws -> [Int: [Range<Int64>]] {
    var ranges: [Range<Int64>] = []
    for index in tree.indices {
      let offeredSize: Int64 = manifest[index].size
      let size: Int64 = held[index] ?? (existing[index]?.size == offeredSize ? offeredSize : 0)
      ranges.extend(with: manifest.content(of: index).prefix(Int(size)))
    }
    guard !ranges.isEmpty else { return [:] }
    let block = Buffer(capacity: Int(ResourceLimits.blockBytes))
    var staged = TreeCursor(tree)
    var inbox = TreeCursor(existing)
    var current: (index: Int, file: File?) = (-1, nil)
    var differing: [Int: [Range<Int64>]] = [:]
    try await client.fetchDigests(ranges) { piece, digest in
      if current.index != piece.index {
        let isStaged: Bool = held[piece.index] != nil
        let file: File? =
          isStaged ? try? staged.file(at: piece.index) : existing.open(piece.index, using: &inbox)
        current = (piece.index, file)
      }
      if current.file?.holds(digest, at: piece.range, scratch: block) != true {
        differing[piece.index, default: []].extend(with: piece.content)
      }
    }
    return differing
  }

  /// Reuses what it can of the staged bytes and the inbox's version of one file, and returns the content
  /// ranges that must still be fetched.
  ///
  /// `held` is the size of the staged file, if one exists. `differing` has the ranges that failed the
  /// comparison.
  private func missingParts(
    of index: Int, _ held: Int64?, _ differing: [Range<Int64>]?, _ existing: ExistingFiles
  ) async throws -> [Range<Int64>] {
    let content: Range<Int64> = manifest.content(of: index)
    var missing: [Range<Int64>] = held == nil ? [] : differing ?? []
    if held != nil { try await client.advance(by: -missing.totalLength) }
    guard let old = existing[index] else { return missing }
    let isIdentical: Bool = old.size == content.count && differing == nil
    if held == nil, isIdentical, alwaysStaged.contains(index) || old.oldPath != nil {
      return try await copy(index, from: existing) ? [] : [content]
    }
    if held == nil, isIdentical || (options.onConflict == .skip && tree.arrangement == .merge) {
      tree.note(on: index) { report in
        if isIdentical {
          report.identicalCount += 1
        } else {
          report.noteSkipped(manifest.path(of: index), reason: Placement.takenReason)
        }
      }
      tree.findings.withLock { _ = $0.unstaged.insert(index) }
      try await client.advance(by: Int64(content.count))
      return []
    }
    missing.extend(with: content.dropFirst(Int(held ?? 0)))
    guard min(missing.totalLength, old.size) >= EngineLimits.smallestDelta, let basis = existing.open(index)
    else {
      return missing
    }
    try promiseSpace(for: missing)
    return try await Delta(basis: basis, size: old.size, client: client).copyMatches(in: missing) {
      bytes, offset in
      try space.use(bytes.count, in: tree.area.inbox)
      try writer.write(bytes, toFile: index, at: offset - content.lowerBound)
    }
  }

  /// Stages the entry at `index` by copying the inbox's identical file. Returns false if that file cannot be
  /// opened or has changed since the comparison.
  private func copy(_ index: Int, from existing: ExistingFiles) async throws -> Bool {
    guard let original = existing.open(index) else { return false }
    let content: Range<Int64> = manifest.content(of: index)
    try promiseSpace(for: [content])
    let block = Buffer(capacity: min(content.count, Int(ResourceLimits.blockBytes)))
    for piece in manifest.blocks(in: [content]) {
      try Task.checkCancellation()
      try block.withPrefix(piece.range.count) { bytes in
        let count: Int = try original.read(into: bytes, at: piece.range.lowerBound)
        bytes[count...].initializeMemory(as: UInt8.self, repeating: 0)
        try space.use(bytes.count, in: tree.area.inbox)
        try writer.write(UnsafeRawBufferPointer(bytes), toFile: index, at: piece.range.lowerBound)
      }
      try await client.advance(by: Int64(piece.range.count))
    }
    if try original.status().stamp == existing[index]?.stamp { return true }
    try await client.advance(by: -Int64(content.count))
    return false
  }

  /// Reserves disk space for `ranges`, or throws `.noSpace`.
  private func promiseSpace(for ranges: [Range<Int64>]) throws {
    // The real size of a sparse file is unknown, so nothing is reserved for it, and a write fails if the disk
    // fills.
    let needed: Int64 = ranges.lazy.flatMap { [manifest] in manifest.pieces(in: $0) }.reduce(0) {
      sum, piece in
      sum + (manifest[piece.index].isSparse ? 0 : Int64(piece.range.count))
    }
    try space.cover(needed, in: tree.area.inbox, name: manifest.label(of: tree.items[0].entries))
  }
}

extension File {
  /// Reads `range` of the file into `scratch`, and returns whether the bytes have the given digest. A read
  /// error counts as a mismatch.
  func holds(_ digest: UInt128, at range: Range<Int64>, scratch: Buffer) -> Bool {
    scratch.withPrefix(range.count) { bytes in
      (try? read(into: bytes, at: range.lowerBound)) == bytes.count && contentDigest(.init(bytes)) == digest
    }
  }
}
