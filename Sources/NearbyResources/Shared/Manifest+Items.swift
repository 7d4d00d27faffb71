import NearbyPlatform
import NearbyWire

extension Manifest {
  /// Returns the index of the top-level entry that is or contains the entry at `index`.
  func root(of index: Int) -> Int { parent(of: index).map(root(of:)) ?? index }

  /// Returns the top-level entries among `entries`, which must be the whole manifest or one item of a shared
  /// offer.
  func roots(in entries: Range<Int>) -> [Int] { entries == indices ? roots : [entries.lowerBound] }

  /// Returns the byte range that the files among `entries` occupy in the offer's content.
  func content(of entries: Range<Int>) -> Range<Int64> {
    content(of: entries.lowerBound).lowerBound..<content(of: entries.upperBound - 1).upperBound
  }

  /// Returns a printable name for `entries`, which must be the whole manifest or one item of a shared offer.
  func label(of entries: Range<Int>) -> String {
    entries == indices ? label : printable(name(of: entries.lowerBound))
  }
}
