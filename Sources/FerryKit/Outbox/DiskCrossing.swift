import FerryHome
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources
import NearbyWire

/// Moves items to a Sent folder on another disk: copy, flush, check, and only then delete.
///
/// The originals pass through a hidden folder in the outbox whose name says how far things got, and the copies
/// through one in Sent. Each step is on its disk before the other disk's next, so `settle` can finish or undo
/// the move after a crash or a power cut on either.
struct DiskCrossing {
  private enum Stage: String, CaseIterable {
    /// The hidden copies may be incomplete or out of date.
    case leaving = ".ferry-leaving-"
    /// The hidden copies are flushed and equal the originals. Any that is no longer hidden has its real name.
    case copied = ".ferry-copied-"
    /// Every copy has its real name.
    case spent = ".ferry-spent-"
  }

  private let source: Directory
  private let sent: Directory
  private let token: [UInt8]
  private let warn: @Sendable (String) -> Void
  /// Told the name that each copy gets in Sent.
  var placed: Directory.Placed?

  init(from source: Directory, to sent: Directory, token: [UInt8], warn: @escaping @Sendable (String) -> Void)
  {
    self.source = source
    self.sent = sent
    self.token = token
    self.warn = warn
  }

  /// Nil unless `name` is one of the hidden folders.
  static func token(in name: [UInt8]) -> [UInt8]? {
    guard name.first == UInt8(ascii: ".") else { return nil }
    return Stage.allCases.first { name.starts(with: $0.rawValue.utf8) }.map {
      Array(name.dropFirst($0.rawValue.utf8.count))
    }
  }

  func carry(_ items: [ItemSnapshot]) async -> [Retirement] {
    do {
      let results: [Retirement] = try await prepare(items)
      try settle()
      return results
    } catch {
      // If this fails too, the watcher's next scan tries again.
      try? settle()
      return items.map { _ in failure(error) }
    }
  }

  func settle() throws {
    if try source.status(of: name(.copied)) != nil {
      try advance(from: .copied, to: try publish() ? .spent : .leaving)
    }
    if try source.status(of: name(.leaving)) != nil {
      let leaving: Directory = try source.openDirectory(name(.leaving))
      for item in try leaving.names() { try leaving.move(item, to: source, mayLink: true) }
    }
    for hidden in [copies, loneCopy] { try sent.removeTree(hidden) }
    if try source.status(of: name(.leaving)) != nil { try source.removeEmptyDirectory(name(.leaving)) }
    do {
      try source.removeTree(name(.spent))
    } catch {
      warn("\(error). It has been copied to Sent, so you can delete it.")
    }
  }

  /// Gets as far as `copied`, with the items that could be copied and have not changed.
  private func prepare(_ items: [ItemSnapshot]) async throws -> [Retirement] {
    try source.makeDirectory(name(.leaving), permissions: 0o700)
    try source.flush()
    try sent.makeDirectory(copies, permissions: 0o700)
    let leaving: Directory = try source.openDirectory(name(.leaving))
    let hidden: Directory = try sent.openDirectory(copies)
    var results: [Retirement] = try items.map { try copy($0, to: hidden) }
    let copied: [Int] = results.indices.filter { results[$0] == .moved }
    for (index, move) in zip(copied, await source.move(copied.map { items[$0] }, to: leaving)) {
      results[index] = Retirement(move)
    }
    // Nothing may be deleted that differs from its copy, such as a changed item that could not be moved back.
    let checked = Set<[UInt8]>(copied.filter { results[$0] == .moved }.map { items[$0].name })
    guard try leaving.names().allSatisfy(checked.contains),
      try checked.allSatisfy({ try hidden.status(of: Self.copyName(of: $0)) != nil })
    else { throw FerryError(.failed, "it changed meanwhile, or its copy did") }
    for folder in [hidden, sent, leaving] { try folder.flush() }
    try advance(from: .leaving, to: .copied)
    return results
  }

  /// A copy that fails makes room for the next at once.
  private func copy(_ item: ItemSnapshot, to hidden: Directory) throws -> Retirement {
    // Filling the disk again at every try would harm whatever else writes to it.
    let needed: Int64 = item.entries.reduce(0) { $0 + ($1.attributes.isSparse ? 0 : $1.attributes.size) }
    guard try hidden.freeSpace() ?? .max >= needed else {
      return .failed("there is no room for it in \"\(sent.path)\"")
    }
    do {
      try source.copyTree(item.name, to: Self.copyName(of: item.name), in: hidden)
      return .moved
    } catch {
      try hidden.removeTree(Self.copyName(of: item.name))
      guard let unfit = error as? UnfitItem else { return failure(error) }
      return .impossible("\"\(sent.path)\" cannot hold \"\(printable(unfit.name))\" (\(unfit.cause.reason))")
    }
  }

  /// Gives the copies their real names. False if they are not to be seen, as when Sent is now on another disk.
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
    } else if try items.first.flatMap({ try sent.move(loneCopy, to: sent, as: $0, mayLink: false) }) == nil {
      return false
    }
    try sent.flush()
    return true
  }

  /// Without the hidden names, which differ each time: a failure that repeats is to be reported once.
  private func failure(_ error: any Error) -> Retirement {
    .failed("cannot move it to \"\(sent.path)\": \((error as? SystemError)?.reason ?? "\(error)")")
  }

  /// A name that any disk takes, and tells from the others.
  private static func copyName(of name: [UInt8]) -> [UInt8] {
    Array(String(contentDigest(name), radix: 16).utf8)
  }

  private func advance(from stage: Stage, to next: Stage) throws {
    try source.rename(name(stage), to: name(next), in: source)
    try source.flush()
  }

  private var copies: [UInt8] { Array(".ferry-copies-".utf8) + token }
  /// The first release carried one item at a time, and hid its copy under this name.
  private var loneCopy: [UInt8] { Array(".ferry-copy-".utf8) + token }

  private func name(_ stage: Stage) -> [UInt8] { Array(stage.rawValue.utf8) + token }
}
