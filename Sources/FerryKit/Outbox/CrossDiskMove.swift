import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// Moves items to a Sent folder on another disk: it copies, flushes and checks them, and only then deletes
/// them.
///
/// `SentFolder` uses this type when a rename is impossible. The originals pass through a hidden folder in the
/// outbox whose name records the stage, and the copies pass through a hidden folder in Sent. Each step is
/// flushed before the next step on the other disk, so `finishOrUndo` can recover from a crash or a power cut.
/// All methods block.
struct CrossDiskMove {
  /// How far a move has got. The raw value is the prefix of the name of the folder that holds the originals.
  private enum Stage: String, CaseIterable {
    /// The hidden copies may be incomplete or out of date.
    case leaving = ".ferry-leaving-"
    /// The copies are flushed and equal to the originals. A copy that is no longer hidden has its final name
    /// in Sent.
    case copied = ".ferry-copied-"
    /// Every copy has its final name in Sent, so the originals can be deleted.
    case spent = ".ferry-spent-"
  }

  private let source: Directory
  private let sent: Directory
  /// The suffix that all hidden folders of this move have in their names.
  private let token: [UInt8]
  private let warn: @Sendable (String) -> Void
  /// A callback that receives the name that each copy gets in Sent.
  var placed: Directory.Placed?

  init(from source: Directory, to sent: Directory, token: [UInt8], warn: @escaping @Sendable (String) -> Void)
  {
    self.source = source
    self.sent = sent
    self.token = token
    self.warn = warn
  }

  /// Returns the token of the move that a hidden outbox folder belongs to, or nil for any other name.
  static func token(in name: [UInt8]) -> [UInt8]? {
    guard name.first == UInt8(ascii: ".") else { return nil }
    guard let stage = Stage.allCases.first(where: { name.starts(with: $0.rawValue.utf8) }) else { return nil }
    return Array(name.dropFirst(stage.rawValue.utf8.count))
  }

  /// Copies the items to Sent, and deletes each original whose copy is complete and that has not changed.
  /// Returns a result for each item.
  func carry(_ items: [ItemSnapshot]) async -> [ArchiveResult] {
    do {
      let results: [ArchiveResult] = try await prepare(items)
      try finishOrUndo()
      return results
    } catch {
      // If this recovery fails too, the watcher's next scan tries again.
      try? finishOrUndo()
      return items.map { _ in failure(error) }
    }
  }

  /// Completes a move that has reached the `copied` stage. Undoes a move that has not, or whose copies are
  /// missing. Then removes the hidden folders.
  func finishOrUndo() throws {
    if try source.status(of: name(.copied)) != nil {
      try advance(from: .copied, to: try publish() ? .spent : .leaving)
    }
    if try source.status(of: name(.leaving)) != nil {
      let leaving: Directory = try source.openDirectory(name(.leaving))
      for item in try leaving.names() { try leaving.move(item, to: source, mayLink: true) }
    }
    for hidden in [copies, legacyCopy] { try sent.removeTree(hidden) }
    if try source.status(of: name(.leaving)) != nil { try source.removeEmptyDirectory(name(.leaving)) }
    do {
      try source.removeTree(name(.spent))
    } catch {
      warn("\(error). It has been copied to Sent, so you can delete it.")
    }
  }

  /// Copies the items into a hidden folder in Sent, and moves the unchanged originals into a hidden folder in
  /// the outbox. The move is then at the `copied` stage. Returns a result for each item.
  private func prepare(_ items: [ItemSnapshot]) async throws -> [ArchiveResult] {
    try source.makeDirectory(name(.leaving), permissions: 0o700)
    try source.flush()
    try sent.makeDirectory(copies, permissions: 0o700)
    let leaving: Directory = try source.openDirectory(name(.leaving))
    let hidden: Directory = try sent.openDirectory(copies)
    var results: [ArchiveResult] = try items.map { try copy($0, to: hidden) }
    let copied: [Int] = results.indices.filter { results[$0] == .moved }
    for (index, move) in zip(copied, await source.move(copied.map { items[$0] }, to: leaving)) {
      results[index] = ArchiveResult(move)
    }
    // The move fails if it would delete an original that has no equal copy, such as a changed item that could
    // not be moved back.
    let checked = Set<[UInt8]>(copied.filter { results[$0] == .moved }.map { items[$0].name })
    guard try leaving.names().allSatisfy(checked.contains),
      try checked.allSatisfy({ try hidden.status(of: Self.copyName(of: $0)) != nil })
    else { throw FerryError(.failed, "it changed meanwhile, or its copy did") }
    for folder in [hidden, sent, leaving] { try folder.flush() }
    try advance(from: .leaving, to: .copied)
    return results
  }

  /// Copies one item into the hidden folder. A failed copy is deleted at once, to free its space for the next
  /// item.
  private func copy(_ item: ItemSnapshot, to hidden: Directory) throws -> ArchiveResult {
    // The space is checked first, because filling the disk at every retry would harm other programs that
    // write to it.
    let needed: Int64 = item.entries.reduce(0) { sum, entry in
      sum + (entry.attributes.isSparse ? 0 : entry.attributes.size)
    }
    guard try hidden.freeSpace() ?? .max >= needed else {
      return .failed("there is no room for it in \"\(sent.path)\"")
    }
    do {
      try source.copyTree(item.name, to: Self.copyName(of: item.name), in: hidden)
      return .moved
    } catch {
      try hidden.removeTree(Self.copyName(of: item.name))
      guard let unfit = error as? UnstorableItem else { return failure(error) }
      return .impossible("\"\(sent.path)\" cannot hold \"\(printable(unfit.name))\" (\(unfit.cause.reason))")
    }
  }

  /// Gives the copies their final names in Sent. Returns false if the copies are missing, as when another
  /// disk is now mounted there.
  private func publish() throws -> Bool {
    let items: [[UInt8]] = try source.openDirectory(name(.copied)).names()
    if try sent.status(of: copies) != nil {
      let hidden: Directory = try sent.openDirectory(copies)
      for item in items {
        if let name = try hidden.move(Self.copyName(of: item), to: sent, as: item, mayLink: false) {
          placed?(item, name)
        }
      }
      try hidden.flush()
    } else {
      guard let item = items.first, try sent.move(legacyCopy, to: sent, as: item, mayLink: false) != nil
      else { return false }
    }
    try sent.flush()
    return true
  }

  /// Returns the failure for an error. The message omits the hidden names, which differ at each try, so that
  /// a repeated failure is recognised and reported only once.
  private func failure(_ error: any Error) -> ArchiveResult {
    .failed("cannot move it to \"\(sent.path)\": \((error as? SystemError)?.reason ?? "\(error)")")
  }

  /// Returns the temporary name of an item's copy. A digest is valid on any file system, and stays distinct
  /// on those that ignore letter case.
  private static func copyName(of name: [UInt8]) -> [UInt8] {
    Array(String(contentDigest(name), radix: 16).utf8)
  }

  private func advance(from stage: Stage, to next: Stage) throws {
    try source.rename(name(stage), to: name(next), in: source)
    try source.flush()
  }

  /// The name of the hidden folder in Sent that holds the copies.
  private var copies: [UInt8] { Array(".ferry-copies-".utf8) + token }
  /// The hidden name of the single copy that version 0.1 made. Recovery must still handle that name.
  private var legacyCopy: [UInt8] { Array(".ferry-copy-".utf8) + token }

  private func name(_ stage: Stage) -> [UInt8] { Array(stage.rawValue.utf8) + token }
}
