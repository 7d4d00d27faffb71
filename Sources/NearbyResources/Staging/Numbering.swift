import NearbyPlatform
import NearbyWire

/// Chooses the first name that `EntryPlacer` tries for a file, so that all files with the same stem get the
/// same number.
///
/// Each commit has its own value. A file that an earlier commit placed is recognised by its size and time.
struct Numbering {
  /// The staged tree of each top-level entry of this commit, by manifest index.
  private var trees: [Int: StagedTree] = [:]

  init(_ candidates: [Commit.Candidate]) {
    for candidate in candidates {
      for root in candidate.tree.manifest.roots(in: candidate.item.entries) { trees[root] = candidate.tree }
    }
  }

  /// Returns the names to try for the file that `moving` moves, starting at the number chosen for its stem.
  /// `index` is the file's manifest index in `tree`, and `stems` groups the files of its folder. A file that
  /// shares its stem with no other starts at its own name.
  func names(
    for moving: Move, offeredAs name: [UInt8], at index: Int?, of tree: StagedTree, among stems: Stems
  )
    throws -> NameCandidates
  {
    let isRoot: Bool = index.map(tree.manifest.depth) == 0
    guard let family = stems.family(of: name) else { return NameCandidates(name, isFolder: false) }
    if let number = family.number { return family.names(for: name, startingAt: number) }
    let number: Int = try stems.fittingNumber(for: family, in: moving.destination) { member, taken, status in
      let holder: StagedTree? = member.index.flatMap { isRoot ? trees[$0] : tree }
      // A file that is not staged was found identical to the inbox's file of the same, unnumbered name.
      if let holder, let index = member.index, holder.findings.withLock({ $0.unstaged.contains(index) }) {
        return taken == member.name
      }
      let staged: Move? = member.name == name ? moving : try staged(member, in: holder, beside: moving)
      guard let staged else { return member.resembles(status) }
      return try tree.arrangement == .merge && staged.isIdentical(to: taken, status)
    }
    family.number = number
    return family.names(for: name, startingAt: number)
  }

  /// Returns the move for another staged file of the same stem. Returns nil if that file has already moved or
  /// belongs to another commit.
  private func staged(_ member: Stems.Member, in tree: StagedTree?, beside moving: Move) throws -> Move? {
    guard let tree, let index = member.index else { return nil }
    let source: Directory = tree.manifest.depth(of: index) == 0 ? tree.area.folder : moving.source
    let name: [UInt8] = tree.localName(of: index)
    return try source.statusUnlessForbidden(of: name).map {
      Move(item: $0, name: name, source: source, destination: moving.destination)
    }
  }
}
