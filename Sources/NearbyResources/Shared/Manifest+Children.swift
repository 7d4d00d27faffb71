import NearbyWire

extension Manifest {
  /// Returns the indices of the entry at `index` and of all entries beneath it.
  func subtree(at index: Int) -> Range<Int> {
    index..<((index + 1..<count).first { depth(of: $0) <= depth(of: index) } ?? count)
  }

  func children(of index: Int) -> [Int] { subtree(at: index).filter { parent(of: $0) == index } }
}
