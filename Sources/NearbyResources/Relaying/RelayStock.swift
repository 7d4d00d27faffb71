import NearbyPlatform
import NearbyWire

/// What a receiver can pass on: content that it has checked and staged, until it commits that.
///
/// Nothing is ever read from the inbox itself, where it may have become something else.
final class RelayStock: Sendable {
  private struct State {
    var held = RangeSet<Int64>()
    /// What will not come, or has gone.
    var absent = RangeSet<Int64>()
    /// What the fellow has confirmed. Nil while there is none.
    var taken: RangeSet<Int64>?
  }

  private let manifest: Manifest
  private let state = Watched<State>(State())
  /// By top-level entry. The lock is held while a file is open, so that no commit finds one open.
  private let trees = Locked<[Int: StagedTree]>([:])

  init(_ manifest: Manifest) { self.manifest = manifest }

  // MARK: Receiving

  /// `ranges` are about to be fetched. What else the tree holds has not been checked, or is not needed here.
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

  func add(_ range: Range<Int64>) { state.update { $0.held.insert(contentsOf: range) } }

  /// Removes items that are about to be committed, once the fellow has had a moment to take the rest.
  func release(_ items: [OfferedItem]) async throws {
    let ends: [Int64] = items.compactMap(\.content.last)
    _ = try await within(EngineLimits.relayLinger) { [state] in
      try await state.wait { state in
        ends.allSatisfy { !state.held.contains($0) || state.taken?.contains($0) != false }
      }
    }
    remove(items)
  }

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

  // MARK: Passing on

  func setHasFellow(_ hasFellow: Bool) { state.update { $0.taken = hasFellow ? RangeSet() : nil } }

  func noteTaken(_ ranges: [Range<Int64>]) { state.update { $0.taken?.formUnion(RangeSet(ranges)) } }

  func holds(_ range: Range<Int64>) -> Bool { RangeSet(range).isSubset(of: state.value.held) }

  /// Throws `.lacking` if it will not come.
  func waitUntilHeld(_ range: Range<Int64>) async throws {
    let wanted = RangeSet<Int64>(range)
    let isHeld: Bool = try await state.first { state in
      wanted.isSubset(of: state.held) ? true : wanted.isDisjoint(state.absent) ? nil : false
    }
    guard isHeld else { throw RelayFault.lacking }
  }

  /// Throws `.lacking` if it has gone meanwhile. It blocks.
  func read(_ range: Range<Int64>, into buffer: UnsafeMutableRawBufferPointer) throws {
    try trees.withLock { trees in
      var current: (tree: StagedTree, cursor: TreeCursor)?
      for piece in manifest.pieces(in: range) {
        guard let tree = trees[manifest.root(of: piece.index)] else { throw RelayFault.lacking }
        if current?.tree !== tree { current = (tree, TreeCursor(tree)) }
        let start = Int(piece.offset - range.lowerBound)
        let part: UnsafeMutableRawBufferPointer = .init(rebasing: buffer[start..<start + piece.range.count])
        let count: Int? = try? current?.cursor.file(at: piece.index).read(
          into: part, at: piece.range.lowerBound)
        guard count == part.count else { throw RelayFault.lacking }
      }
    }
  }
}
