/// The fixed limits and intervals of the outbox. The settle times, which users can change, are in
/// `OutboxRules`.
enum OutboxLimits {
  // Watching.
  /// The time between full scans while inotify works.
  static let watchedScanInterval: Duration = .seconds(60)
  /// The time between full scans while inotify may miss changes.
  static let unwatchedScanInterval: Duration = .seconds(2)
  /// How long Ferry waits before it recreates a deleted outbox or `@NAME` folder, so that the user can
  /// replace it.
  static let remakeDelay: Duration = .seconds(2)
  /// The time between checks for whether a deleted outbox exists again.
  static let remakePoll: Duration = .milliseconds(50)
  /// The sizes of an inotify batch that indicate a flood of events which the watcher reads faster than they
  /// arrive.
  static let floodHints: Range<Int> = 4..<256
  /// How long the watcher sleeps during a flood of inotify events, so that the next batch is larger.
  static let floodRest: Duration = .milliseconds(2)

  // Inspecting.
  /// The time between inspections of an item that is still being written.
  static let writerPoll: Duration = .seconds(1)
  /// How long an inspection stays valid. After this time, an item is checked for writers again before it is
  /// offered.
  static let freshInspection: Duration = .seconds(1)
  /// How long an unfinished download must be idle before it stops delaying its folder or its empty
  /// placeholder file.
  static let abandonedDownload: Duration = .seconds(3600)
  /// How long a new folder must stay empty to count as a folder to fill. A copy adds its first file sooner.
  static let emptyFolderTime: Duration = .milliseconds(500)
  /// How long a copied folder must get no new entry before its settled files are sent without the unsettled
  /// files.
  static let copyPatience: Duration = .seconds(10)
  /// How long a copied folder must be empty and unchanged before it is removed from the outbox.
  static let emptiedCopyLifetime: Duration = .seconds(3600)
  /// How long a delivered file stays in the outbox after a writer has closed it. A writer that opens it again
  /// in that time adds to the whole file, and does not start a new file with only the rest.
  static let reopenTime: Duration = .milliseconds(500)
  /// The largest number of items that one thread inspects or archives in one batch.
  static let groupSize: Int = 512

  // Gathering.
  /// The initial gap between two files that ends a `FileBurst`.
  static let burstPause: Duration = .milliseconds(40)
  static let longestBurstPause: Duration = .seconds(1)
  /// The longest time for which a `FileBurst` delays its files, even if more files keep appearing.
  static let longestBurst: Duration = .seconds(10)

  // Sending.
  /// The size above which an item for several devices gets an offer of its own. Receivers relay content only
  /// to fellows that got an identical offer.
  static let sharedAloneBytes: Int64 = 16 << 20
  /// The time between checks for whether a `ferry send` still runs a queued send that it claimed.
  static let claimPoll: Duration = .seconds(2)

  // Forwarding.
  /// How long `LoopGuard` remembers where a file came from and where it was forwarded.
  static let loopGuardLifetime: Duration = .seconds(30 * 86400)
}
