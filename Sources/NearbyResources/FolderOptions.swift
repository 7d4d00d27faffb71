import Nearby
import NearbyPlatform
import NearbyWire

/// What a send leaves out, and what becomes of an item whose name the receiver has already.
package struct FolderOptions: Hashable, Sendable, Codable {
  package enum Arrangement: String, Sendable, Codable {
    /// Folders are joined, and the receiver's settings decide between two files.
    case merge
    /// The receiver's item becomes this version, and what that displaces is set aside.
    case update
    /// The item arrives whole, under another name if need be.
    case separate
  }

  /// As `ExcludePatterns` reads them.
  package var exclude: [String] {
    didSet { workingFolder = Self.workingFolder(for: exclude) }
  }
  package var skipsGitIgnored: Bool
  package var arrangement: Arrangement
  /// Where the process was when `exclude` was set, if that has a relative path. A queued send is scanned elsewhere.
  private var workingFolder: [UInt8]?

  package init(exclude: [String] = [], skipsGitIgnored: Bool = false, arrangement: Arrangement = .merge) {
    self.exclude = exclude
    self.skipsGitIgnored = skipsGitIgnored
    self.arrangement = arrangement
    workingFolder = Self.workingFolder(for: exclude)
  }

  var patterns: ExcludePatterns {
    ExcludePatterns(exclude, workingFolder: workingFolder.map(LocalPath.init(bytes:)))
  }

  private static func workingFolder(for patterns: [String]) -> [UInt8]? {
    patterns.contains(where: ExcludePatterns.isRelativePath) ? ThisProcess.currentDirectory.bytes : nil
  }
}

extension FolderOptions.Arrangement {
  init(_ kind: OfferHeader.Kind) { self = kind == .update ? .update : kind == .separate ? .separate : .merge }

  var offerKind: OfferHeader.Kind {
    switch self {
    case .merge: .files
    case .update: .update
    case .separate: .separate
    }
  }
}
