import NearbyPlatform

extension FileStatus {
  /// A hash of the file's size, modification time and change time. It differs after any write or replacement,
  /// because no program can set the change time.
  ///
  /// The inode is left out, because FAT and many network file systems renumber files when they are mounted
  /// again.
  package var stamp: UInt64 {
    // Stamps are stored, so the order and the types of these fields must not change.
    let fields: (Int64, Int64, Int64, UInt32, UInt32) = (
      size, modified.seconds, changed.seconds, modified.nanoseconds, changed.nanoseconds
    )
    return withUnsafeBytes(of: fields) { UInt64(truncatingIfNeeded: contentDigest($0)) }
  }

  /// The `stamp` combined with the inode number, so that it also differs between two files that were written
  /// at the same moment.
  package var stampWithInode: UInt64 { stamp ^ inode }

  /// Whether the file changed so recently that another change could leave the same `stamp`, because the file
  /// system's clock has not advanced yet. That clock ticks at least every 10 ms on Linux, and every 2 s on
  /// FAT.
  package var mayChangeUnseen: Bool {
    let tick: Duration = .milliseconds(changed.nanoseconds == 0 ? 2000 : 20)
    return (.zero - tick...tick).contains(changed.age)
  }
}
