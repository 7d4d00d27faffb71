import Nearby
import NearbyPlatform

/// A reservation of free disk space for one transfer. It shrinks as the transfer writes, and ends when this
/// object is released.
///
/// `Fetcher` and `FileSeries` each hold one. Without reservations, several transfers that each fit could fill
/// the disk together, and none could finish. The reservation is only bookkeeping within this process.
final class SpacePromise: Sendable {
  /// The reservations of all transfers into an inbox and its siblings.
  struct Accounts {
    /// The number of bytes that transfers must leave free on each disk.
    var keptFree: Int64 = 0
    fileprivate var promises: [ObjectIdentifier: (disk: UInt64, bytes: Int64)] = [:]
  }

  typealias Book = Locked<Accounts>

  private let book: Book

  init(in book: Book) { self.book = book }

  deinit { release() }

  /// Returns how many bytes this transfer may write in `folder`, after subtracting other transfers'
  /// reservations and the space to keep free. Returns nil if the file system reports no size.
  func available(in folder: Directory) throws -> Int64? {
    let disk: UInt64 = try folder.status().device
    let (promised, kept): (Int64, Int64) = book.withLock { (promisedToOthers(on: disk, in: $0), $0.keptFree) }
    return try folder.freeSpace().map { max(max($0 - kept, 0) - promised, 0) }
  }

  /// Sets the reservation to `needed` bytes on the disk of `folder`, or throws `.noSpace`. It does nothing if
  /// `needed` is 0 or the file system reports no size. `name` identifies the item in the error message.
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

  /// Subtracts `bytes` from the reservation. Call it before each write. Streams and sparse files have no
  /// reservation, so the call also throws `.noSpace` if the write would use space that must stay free.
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
    var total: Int64 = 0
    for (owner, promise) in book.promises where owner != ObjectIdentifier(self) && promise.disk == disk {
      total += promise.bytes
    }
    return total
  }
}
