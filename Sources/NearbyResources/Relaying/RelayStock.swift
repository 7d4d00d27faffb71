import NearbyPlatform
import NearbyWire

/// Tracks the content that a receiver can serve to a fellow, which is the content that it has verified and
/// staged but not yet committed.
///
/// `Assembly` adds ranges, `Receiver` removes them before a commit, and `FellowServer` reads them. Content is
/// never read from the inbox itself, where the user may have changed it.
final class RelayStock: Sendable {
  private struct State {
    /// The content that is verified and staged.
    var held = RangeSet<Int64>()
    /// The content that will never be available, because it is not being fetched or has left the staging
    /// area.
    var absent = RangeSet<Int64>()
    /// The content whose arrival the fellow has confirmed, or nil while no fellow is being served.
    var taken: RangeSet<Int64>?
  }

  private let manifest: Manifest
  private let state = Watched<State>(State())
  /// The staged tree of each top-level entry, by manifest index. The lock is held while a file is read, so
  /// that no file is open when it is committed.
  private let trees = Locked<[Int: StagedTree]>([:])

  init(_ manifest: Manifest) { self.manifest = manifest }

  // MARK: Receiving

  /// Records that `ranges` of `tree` are about to be fetched. The tree's other content counts as absent
  /// unless it is already held, because it is unverified or will not be staged.
  func expect(_ ranges: [Range<Int64>], in tree: StagedTree) {
    guard !ranges.isEmpty else { return }
    trees.withLock { trees in
      for item in tree.items { for root in manifest.roots(in: item.entries) { trees[root] = tree } }
    }
    let whole = RangeSet<Int64>(tree.items.map { manifest.content(of: $0.entries) })
    state.update { state in
      state.absent.formUnion(whole.subtracting(state.held))
      state.absent.subtract(RangeSet(ranges))
      state.held.subtract(RangeSet(ranges))
    }
  }

  /// Records that `range` is verified and staged, and so can be served.
  func add(_ range: Range<Int64>) { state.update { $0.held.insert(contentsOf: range) } }

  /// Stops serving items that are about to be committed. If a fellow is being served, it first waits up to
  /// `EngineLimits.relayLinger` for the fellow to fetch their last bytes.
  func release(_ items: [OfferedItem]) async throws {
    let ends: [Int64] = items.compactMap(\.content.last)
    _ = try await within(EngineLimits.relayLinger) { [state] in
      try await state.wait { state in
        ends.allSatisfy { !state.held.contains($0) || state.taken?.contains($0) != false }
      }
    }
    remove(items)
  }

  /// Stops serving the items' content at once.
  func remove(_ items: [OfferedItem]) {
    let content = RangeSet<Int64>(items.map(\.content))
    state.update { state in
      state.held.subtract(content)
      state.absent.formUnion(content)
    }
    trees.withLock { trees in
      for item in items { for root in manifest.roots(in: item.entries) { trees[root] = nil } }
    }
  }

  // MARK: Serving a fellow

  func setHasFellow(_ hasFellow: Bool) { state.update { $0.taken = hasFellow ? RangeSet() : nil } }

  func noteTaken(_ ranges: [Range<Int64>]) { state.update { $0.taken?.formUnion(RangeSet(ranges)) } }

  func holds(_ range: Range<Int64>) -> Bool { RangeSet(range).isSubset(of: state.value.held) }

  /// Waits until all of `range` is staged. Throws `RelayFault.lacking` if some of it will never be available.
  func waitUntilHeld(_ range: Range<Int64>) async throws {
    let wanted = RangeSet<Int64>(range)
    let isHeld: Bool = try await state.first { state in
      if wanted.isSubset(of: state.held) { return true }
      return wanted.isDisjoint(state.absent) ? nil : false
    }
    guard isHeld else { throw RelayFault.lacking }
  }

  /// Reads staged content into `buffer`. Throws `RelayFault.lacking` if the content has left the staging
  /// area. The call blocks.
  func read(_ range: Range<Int64>, into buffer: UnsafeMutableRawBufferPointer) throws {
    try trees.withLock { trees in
      var current: (tree: StagedTree, cursor: TreeCursor)?
      for piece in manifest.pieces(in: range) {
        guard let tree = trees[manifest.root(of: piece.index)] else { throw RelayFault.lacking }
        if current?.tree !== tree { current = (tree, TreeCursor(tree)) }
        let start = Int(piece.offset - range.lowerBound)
        let part = UnsafeMutableRawBufferPointer(rebasing: buffer[start..<start + piece.range.count])
        let count: Int? = try? current?.cursor.file(at: piece.index).read(
          into: part, at: piece.range.lowerBound)
        guard count == part.count else { throw RelayFault.lacking }
      }
    }
  }
}
