import NearbyPlatform

/// Which of the inbox's folders an arriving folder may be merged into.
struct MergeRule {
  private static let stagingName: Int = NameCandidates.folded(StagingArea.parentName)

  let device: UInt64

  init(_ area: StagingArea) throws { device = try area.parent.status().device }

  /// Never `.ferry` under any spelling, and never a mounted file system, which no rename can reach.
  func allowsMerging(into existing: FileStatus, at path: [UInt8]) -> Bool {
    existing.kind == .directory && existing.device == device
      && NameCandidates.folded(path) != Self.stagingName
  }
}
