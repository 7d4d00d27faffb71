import Nearby
import NearbyPlatform
import NearbyWire

/// Builds a complete, verified copy of the offered tree in the staging area, fetching as little as it can.
///
/// What an earlier attempt left is believed only after its digests match the sender's. New bytes are
/// fetched first, so a resumed transfer moves at once.
final class Assembly {
  private let manifest: Manifest
  private let area: StagingArea
  private let client: ContentClient
  private let options: ReceiveOptions
  private let tree: StagedTree
  private let writer: TreeWriter
  private var report: DeliveryReport = DeliveryReport()
  /// Files that the inbox keeps as they are: identical, or in the way and not to be replaced.
  private var unstaged: Set<Int> = []

  init(_ manifest: Manifest, in area: StagingArea, client: ContentClient, options: ReceiveOptions) {
    self.manifest = manifest
    self.area = area
    self.client = client
    self.options = options
    tree = StagedTree(manifest, in: area.folder)
    writer = TreeWriter(tree)
  }

  func run() async throws -> DeliveryReport {
    let held: [Int: Int64] = try tree.takeStock()
    let existing: ExistingFiles = try ExistingFiles(options.trustsSender ? manifest : Manifest(), in: area)
    writer.adopt(held.keys)

    var fresh: [Range<Int64>] = []
    for index in manifest.indices where existing[index] == nil {
      fresh.extend(with: manifest.content(of: index).dropFirst(Int(held[index] ?? 0)))
    }
    try checkSpace(for: fresh)
    try await client.advance(by: held.values.reduce(0, +))
    try tree.makeFolders()
    try await fetch(fresh)

    let differing: [Int: [Range<Int64>]] = try await compare(held: held, existing: existing)
    var wanted: [Range<Int64>] = []
    for index in manifest.indices where existing[index] != nil || differing[index] != nil {
      let missing: [Range<Int64>] = try await missingParts(of: index, held[index], differing[index], existing)
      for range in missing { wanted.extend(with: range) }
    }
    try checkSpace(for: wanted)
    try await fetch(wanted)

    try writer.finish(leavingOut: unstaged, report: &report)
    try existing.confirm(unstaged)
    return report
  }

  private func fetch(_ ranges: [Range<Int64>]) async throws {
    try await withThrowingTaskGroup(of: Void.self) { group in
      var running: Int = 0
      try await client.fetchBytes(ranges) { chunk in
        let wholeFiles: [Manifest.Piece] = try writer.writeParts(of: chunk)
        guard !wholeFiles.isEmpty else { return }
        if running == EngineLimits.fileCreators { try await group.next() } else { running += 1 }
        group.addTask { [tree] in try tree.createFiles(wholeFiles, from: chunk) }
      }
      try await group.waitForAll()
    }
  }

  /// Compares what is staged, or else the inbox's file of the same size, with the sender's copy.
  /// Returns the content that differs, by file.
  private func compare(held: [Int: Int64], existing: ExistingFiles) async throws -> [Int: [Range<Int64>]] {
    var ranges: [Range<Int64>] = []
    for index in manifest.indices {
      let size: Int64 =
        held[index] ?? (existing[index]?.size == manifest[index].size ? manifest[index].size : 0)
      ranges.extend(with: manifest.content(of: index).prefix(Int(size)))
    }
    guard !ranges.isEmpty else { return [:] }
    let block: Buffer = Buffer(capacity: Int(ResourceLimits.blockBytes))
    var staged: TreeCursor = TreeCursor(tree)
    var inbox: TreeCursor = TreeCursor(existing)
    var current: (index: Int, file: File?) = (-1, nil)
    var differing: [Int: [Range<Int64>]] = [:]
    try await client.fetchDigests(ranges) { piece, digest in
      if current.index != piece.index {
        let isStaged: Bool = held[piece.index] != nil
        current = (
          piece.index, isStaged ? try staged.file(at: piece.index) : try? inbox.file(at: piece.index)
        )
      }
      if current.file?.holds(digest, at: piece.range, scratch: block) != true {
        differing[piece.index, default: []].extend(with: piece.content)
      }
    }
    return differing
  }

  /// Settles what can be settled of one file without its bytes, and returns the content still needed.
  private func missingParts(
    of index: Int, _ held: Int64?, _ differing: [Range<Int64>]?, _ existing: ExistingFiles
  ) async throws -> [Range<Int64>] {
    let content: Range<Int64> = manifest.content(of: index)
    var missing: [Range<Int64>] = held == nil ? [] : differing ?? []
    if held != nil { try await client.advance(by: -missing.totalLength) }
    guard let old = existing[index] else { return missing }
    let isIdentical: Bool = old.size == content.count && differing == nil
    if held == nil, isIdentical || options.onConflict == .skip {
      if isIdentical {
        report.identicalCount += 1
      } else {
        report.noteSkipped(manifest.path(of: index), reason: Commit.takenReason)
      }
      unstaged.insert(index)
      try await client.advance(by: Int64(content.count))
      return []
    }
    missing.extend(with: content.dropFirst(Int(held ?? 0)))
    guard min(missing.totalLength, old.size) >= EngineLimits.smallestDelta, let basis = existing.open(index)
    else {
      return missing
    }
    try checkSpace(for: missing)
    return try await Delta(basis: basis, size: old.size, client: client).copyMatches(in: missing) {
      bytes, offset in
      try writer.write(bytes, toFile: index, at: offset - content.lowerBound)
    }
  }

  private func checkSpace(for ranges: [Range<Int64>]) throws {
    // How much of a sparse file is real is not known, so it is left to the write to fail.
    let needed: Int64 = ranges.lazy.flatMap { [manifest] in manifest.pieces(in: $0) }.reduce(0) {
      sum, piece in
      sum + (manifest[piece.index].isSparse ? 0 : Int64(piece.range.count))
    }
    try area.inbox.checkSpace(for: needed, name: manifest.label)
  }
}

extension File {
  /// Whether `range` has this digest, in which case `scratch` holds it. What cannot be read does not match.
  func holds(_ digest: UInt128, at range: Range<Int64>, scratch: Buffer) -> Bool {
    scratch.withPrefix(range.count) { bytes in
      (try? read(into: bytes, at: range.lowerBound)) == bytes.count && contentDigest(.init(bytes)) == digest
    }
  }
}
