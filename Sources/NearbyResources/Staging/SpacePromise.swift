import Nearby
import NearbyPlatform

/// Free space that is set aside for one transfer until it has been written, or this object is released.
///
/// Without it, several transfers that each fit would fill the disk together, and none could finish.
final class SpacePromise: Sendable {
  /// What each of an inbox's transfers has yet to write.
  typealias Book = Locked<[ObjectIdentifier: Int64]>

  private let book: Book

  init(in book: Book) { self.book = book }

  deinit { release() }

  /// What is free in `folder` and not promised to another. Nil where the file system states no size.
  func available(in folder: Directory) throws -> Int64? {
    let promised: Int64 = book.withLock { promisedToOthers(in: $0) }
    return try folder.freeSpace().map { max($0 - promised, 0) }
  }

  /// Makes this a promise of `needed` bytes, or throws `.noSpace`.
  func cover(_ needed: Int64, in folder: Directory, name: @autoclosure () -> String) throws {
    guard needed > 0 else { return }
    try book.withLock { book in
      guard let free = try folder.freeSpace() else { return }
      let promised: Int64 = promisedToOthers(in: book)
      guard needed <= free - promised else {
        let remedy: String =
          needed > free
          ? ". Free some space and it will resume."
          : ", but other transfers are about to use \(formattedSize(promised)). It will resume when there is room."
        throw NearbyError(
          .noSpace,
          "cannot write \"\(name())\": the inbox has \(formattedSize(free)) free and needs \(formattedSize(needed))\(remedy)"
        )
      }
      book[ObjectIdentifier(self)] = needed
    }
  }

  func use(_ bytes: Int) {
    book.withLock {
      $0[ObjectIdentifier(self)] = $0[ObjectIdentifier(self)].map { max($0 - Int64(bytes), 0) }
    }
  }

  func release() { book.withLock { $0[ObjectIdentifier(self)] = nil } }

  private func promisedToOthers(in book: [ObjectIdentifier: Int64]) -> Int64 {
    book.values.reduce(0, +) - (book[ObjectIdentifier(self)] ?? 0)
  }
}
