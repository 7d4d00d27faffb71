import Glibc

/// A wall-clock time as file systems record it, in seconds and nanoseconds since 1970.
package struct FileTime: Hashable, Comparable, Sendable {
  package let seconds: Int64
  package let nanoseconds: UInt32

  package init(seconds: Int64, nanoseconds: UInt32 = 0) {
    self.seconds = seconds
    self.nanoseconds = min(nanoseconds, 999_999_999)
  }

  init(_ time: timespec) {
    self.init(seconds: Int64(time.tv_sec), nanoseconds: UInt32(clamping: time.tv_nsec))
  }

  package static var now: FileTime {
    var time = timespec()
    clock_gettime(CLOCK_REALTIME, &time)
    return FileTime(time)
  }

  /// The time that has passed since this time. It is negative for a time in the future.
  package var age: Duration {
    let now: FileTime = .now
    return .seconds(now.seconds) - .seconds(seconds)
      + .nanoseconds(Int64(now.nanoseconds) - Int64(nanoseconds))
  }

  /// Returns whether `stored` equals this time, allowing for a file system's rounding. FAT rounds to 2 s,
  /// exFAT to 10 ms, NTFS to 100 ns and some other file systems to 1 µs.
  package func isKept(as stored: FileTime) -> Bool {
    guard self != stored else { return true }
    let unitsInNanoseconds: [UInt32] = [2_000_000_000, 10_000_000, 1000, 100]
    let gap: Int128 =
      (Int128(seconds) - Int128(stored.seconds)) * 1_000_000_000 + Int128(nanoseconds)
      - Int128(stored.nanoseconds)
    return unitsInNanoseconds.contains { stored.nanoseconds % $0 == 0 && gap.magnitude < $0 }
  }

  package static func < (left: FileTime, right: FileTime) -> Bool {
    (left.seconds, left.nanoseconds) < (right.seconds, right.nanoseconds)
  }

  /// The two-element array with which `utimensat` sets this modification time and leaves the access time
  /// unchanged.
  var asModification: [timespec] {
    let utimeOmit: Int = (1 << 30) - 2
    return [
      timespec(tv_sec: 0, tv_nsec: utimeOmit),
      timespec(tv_sec: Int(clamping: seconds), tv_nsec: Int(nanoseconds)),
    ]
  }
}
