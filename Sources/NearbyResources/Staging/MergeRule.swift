import NearbyPlatform

/// Decides whether an arriving folder may be merged into an existing folder of the inbox. Staging and
/// placement use the same rule, so that they agree on which inbox files can be reused.
struct MergeRule {
  private static let stagingName: Int = NameCandidates.folded(StagingArea.parentName)

  /// The ID of the file system that holds the staging area.
  let device: UInt64

  init(_ area: StagingArea) throws { device = try area.parent.status().device }

  /// Returns whether a folder may be merged into the entry `existing` at `path`. It may not be merged into
  /// `.ferry` under any spelling, nor into another file system, which a rename cannot reach.
  func allowsMerging(into existing: FileStatus, at path: [UInt8]) -> Bool {
    existing.kind == .directory && existing.device == device
      && NameCandidates.folded(path) != Self.stagingName
  }
}
