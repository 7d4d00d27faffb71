import Nearby
import NearbyPlatform

/// Free space that is set aside for one transfer until it has been written, or this object is released.
///
/// Without it, several transfers that each fit would fill the disk together, and none could finish.
final class SpacePromise: Sendable {
  /// What the transfers into an inbox and its siblings have yet to write, and what they must leave on each disk.
  struct Accounts {
    var keptFree: Int64 = 0
    fileprivate var promises: [ObjectIdentifier: (disk: UInt64, bytes: Int64)] = [:]
  }

  typealias Book = Locked<Accounts>

  private let book: Book

  init(in book: Book) { self.book = book }

  deinit { release() }

  /// What may be used in `folder` and is not promised to another. Nil where the file system states no size.
  func available(in folder: Directory) throws -> Int64? {
    let disk: UInt64 = try folder.status().device
    let (promised, kept): (Int64, Int64) = book.withLock { (promisedToOthers(on: disk, in: $0), $0.keptFree) }
    return try folder.freeSpace().map { max(max($0 - kept, 0) - promised, 0) }
  }

  /// Makes this a promise of `needed` bytes, or throws `.noSpace`.
  func cover(_ needed: Int64, in folder: Directory, name: @autoclosure () -> String) throws {
    guard needed > 0 else { return }
    let disk: UInt64 = try folder.status().device
    try book.withLock { book in
      guard let free = try folder.freeSpace() else { return }
      let usable: Int64 = max(free - book.keptFree, 0)
      let promised: Int64 = promisedToOthers(on: disk, in: book)
      guard needed <= usable - promised else {
        let kept: String = book.keptFree > 0 ? ", must keep \(formattedSize(book.keptFree))" : ""
        let remedy: String =
          needed > usable
          ? ". Free some space and it will resume."
          : ", but other transfers are about to use \(formattedSize(promised)). It will resume when there is room."
        throw NearbyError(
          .noSpace,
          "cannot write \"\(name())\": the inbox has \(formattedSize(free)) free\(kept) and needs "
            + "\(formattedSize(needed))\(remedy)")
      }
      book.promises[ObjectIdentifier(self)] = (disk, needed)
    }
  }

  /// Comes before each write. Streams and sparse files have no promise, so space that is to stay free is
  /// checked here too.
  func use(_ bytes: Int, in folder: Directory) throws {
    let kept: Int64 = book.withLock { book in
      if let promise = book.promises[ObjectIdentifier(self)] {
        book.promises[ObjectIdentifier(self)] = (promise.disk, max(promise.bytes - Int64(bytes), 0))
      }
      return book.keptFree
    }
    guard kept > 0, let free = try folder.freeSpace(), free - Int64(bytes) < kept else { return }
    throw NearbyError(
      .noSpace,
      "the inbox has \(formattedSize(free)) free and must keep \(formattedSize(kept)). "
        + "Free some space and it will resume.")
  }

  func release() { book.withLock { $0.promises[ObjectIdentifier(self)] = nil } }

  private func promisedToOthers(on disk: UInt64, in book: Accounts) -> Int64 {
    book.promises.reduce(0) {
      $0 + ($1.key != ObjectIdentifier(self) && $1.value.disk == disk ? $1.value.bytes : 0)
    }
  }
}
