import NearbyResources
import NearbyPlatform

/// Moves one item to a Sent folder on another disk: copy, flush, check, and only then delete.
///
/// The original passes through a hidden folder in the outbox whose name says how far things got, so
/// `settle` can finish or undo the move after a crash at any point.
struct DiskCrossing {
  private enum Stage: String, CaseIterable {
    /// The hidden copy in Sent may be incomplete or out of date.
    case leaving = ".ferry-leaving-"
    /// The hidden copy is flushed and equals the original.
    case copied = ".ferry-copied-"
    /// The copy has its real name.
    case spent = ".ferry-spent-"
  }

  private let source: Directory
  private let sent: Directory
  private let warn: @Sendable (String) -> Void
  private var token: [UInt8] = Array(ResourceID().description.utf8)

  init(from source: Directory, to sent: Directory, warn: @escaping @Sendable (String) -> Void) {
    self.source = source
    self.sent = sent
    self.warn = warn
  }

  static func interrupted(
    from source: Directory, to sent: Directory, warn: @escaping @Sendable (String) -> Void
  )
    throws -> [DiskCrossing]
  {
    try source.names().compactMap(token).map { token in
      var crossing: DiskCrossing = DiskCrossing(from: source, to: sent, warn: warn)
      crossing.token = token
      return crossing
    }
  }

  /// Nil unless `name` is one of the hidden folders.
  static func token(in name: [UInt8]) -> [UInt8]? {
    Stage.allCases.first { name.starts(with: $0.rawValue.utf8) }.map {
      Array(name.dropFirst($0.rawValue.utf8.count))
    }
  }

  /// Returns false, with the item still in the outbox, if it has changed.
  func carry(_ item: OutboxPath, ifStill delivered: SourceTree) throws -> Bool {
    try source.makeDirectory(name(.leaving), permissions: 0o700)
    let isUnchanged: Result<Bool, any Error> = Result {
      try source.copyTree(item.name, to: copy, in: sent)
      try sent.flush()
      guard try source.move(item, to: try source.openDirectory(name(.leaving)), ifStill: delivered) else {
        return false
      }
      try source.rename(name(.leaving), to: name(.copied), in: source)
      return true
    }
    try settle()
    return try isUnchanged.get()
  }

  func settle() throws {
    if try source.status(of: name(.copied)) != nil {
      // If the copy is not to be seen, Sent's disk may be unplugged; the original then goes back.
      let itemName: [UInt8]? = try source.openDirectory(name(.copied)).names().first
      let isPublished: Bool = try itemName.flatMap { try sent.move(copy, to: sent, as: $0) } != nil
      try sent.flush()
      try source.rename(name(.copied), to: name(isPublished ? .spent : .leaving), in: source)
    }
    if try source.status(of: name(.leaving)) != nil {
      let leaving: Directory = try source.openDirectory(name(.leaving))
      for item in try leaving.names() { try leaving.move(item, to: source, as: item) }
      try sent.removeTree(copy)
      try source.removeEmptyDirectory(name(.leaving))
    }
    do {
      try source.removeTree(name(.spent))
    } catch {
      warn("\(error). It has been copied to Sent, so you can delete it.")
    }
  }

  private var copy: [UInt8] { Array(".ferry-copy-".utf8) + token }

  private func name(_ stage: Stage) -> [UInt8] { Array(stage.rawValue.utf8) + token }
}
