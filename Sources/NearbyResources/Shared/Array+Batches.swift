extension Array {
  /// Splits the array, in order, into batches of at most `size` elements.
  func batches(of size: Int) -> [[Element]] {
    stride(from: 0, to: count, by: size).map { Array(self[$0...].prefix(size)) }
  }
}
