import NearbyPlatform

extension FileStatus {
  /// Differs after any write or replacement, since no program can set the change time.
  ///
  /// The inode is left out because FAT and many network file systems renumber files when remounted.
  package var stamp: UInt64 {
    let fields: (Int64, Int64, Int64, UInt32, UInt32) = (
      size, modified.seconds, changed.seconds, modified.nanoseconds, changed.nanoseconds
    )
    return withUnsafeBytes(of: fields) { UInt64(truncatingIfNeeded: contentDigest($0)) }
  }

  /// Like `stamp`, and also differs between two files that were written at the same moment.
  package var mark: UInt64 { stamp ^ inode }

  /// Whether the clock of its file system may not have moved on since its last change, so that another
  /// would leave the same `stamp`. Linux ticks at least every 10 ms, and FAT every 2 s.
  package var mayChangeUnseen: Bool {
    let tick: Duration = .milliseconds(changed.nanoseconds == 0 ? 2000 : 20)
    return (.zero - tick...tick).contains(changed.age)
  }
}
