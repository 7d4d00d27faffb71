import Nearby
import NearbyPlatform
import NearbyWire

/// The options of a send that say which entries to exclude, and what happens if the receiver already has an
/// item of the same name.
///
/// The scan reads them. They are stored with a queued send, so the property names must not change.
package struct FolderOptions: Hashable, Sendable, Codable {
  /// How an item is combined with an item of the same name in the receiver's inbox.
  package enum Arrangement: String, Sendable, Codable {
    /// Folders of the same name are merged, and the receiver's settings resolve conflicts between files. A
    /// stranger's folder is not merged, nor is a repository that a merge would corrupt.
    case merge
    /// The receiver's item is changed to match the sent item. Displaced entries move to the `Replaced`
    /// folder.
    case update
    /// The item is never merged. It gets a numbered name if its own name is taken.
    case separate
  }

  /// Shell patterns for the entries to exclude, in the syntax of `ExcludePatterns`.
  package var exclude: [String] {
    didSet { workingFolder = Self.workingFolder(for: exclude) }
  }
  package var skipsGitIgnored: Bool
  package var arrangement: Arrangement
  /// The working directory at the time when `exclude` was set, or nil if no pattern is a relative path. It is
  /// stored because a queued send may be scanned by a process that runs in another directory.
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
  init(_ kind: OfferHeader.Kind) {
    switch kind {
    case .update: self = .update
    case .separate: self = .separate
    default: self = .merge
    }
  }

  var offerKind: OfferHeader.Kind {
    switch self {
    case .merge: .files
    case .update: .update
    case .separate: .separate
    }
  }
}
