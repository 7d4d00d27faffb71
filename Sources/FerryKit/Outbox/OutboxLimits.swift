/// The outbox's bounds and waits. The settle times, which users can change, are in `OutboxRules`.
enum OutboxLimits {
  /// Items being examined or sent to one device at once.
  static let jobsPerDevice: Int = 12
  /// How many of those may be large, so that a small item always finds a free place.
  static let largeJobsPerDevice: Int = 4
  static let largeBytes: Int64 = 16 << 20
  static let largeEntries: Int = 1000
  /// Between full scans while inotify works, and while it does not.
  static let watchedScanInterval: Duration = .seconds(60)
  static let unwatchedScanInterval: Duration = .seconds(2)
  /// Between looks at an item that something is still writing.
  static let writerPoll: Duration = .seconds(1)
  /// A scan older than this is made again before sending.
  static let freshScan: Duration = .seconds(1)
  /// An unfinished download holds back its folder or its placeholder until it has been idle this long.
  static let abandonedDownload: Duration = .seconds(3600)
}
