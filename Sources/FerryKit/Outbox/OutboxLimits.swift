/// The outbox's bounds and waits. The settle times, which users can change, are in `OutboxRules`.
enum OutboxLimits {
  // Watching.
  /// Between full scans while inotify works, and while it does not.
  static let watchedScanInterval: Duration = .seconds(60)
  static let unwatchedScanInterval: Duration = .seconds(2)
  /// Whoever deleted the outbox or an `@` folder has this long to make a new one before Ferry does, and is watched this closely.
  static let remakeDelay: Duration = .seconds(2)
  static let remakePoll: Duration = .milliseconds(50)
  /// So many hints at once are a flood that is being read faster than it comes.
  static let floodHints: Range<Int> = 4..<256
  static let floodRest: Duration = .milliseconds(2)

  // Inspecting.
  /// Between looks at an item that something is still writing.
  static let writerPoll: Duration = .seconds(1)
  /// After this long, an item is searched for writers again before it is sent.
  static let freshInspection: Duration = .seconds(1)
  /// An unfinished download holds back its folder or its placeholder until it has been idle this long.
  static let abandonedDownload: Duration = .seconds(3600)
  /// A program that copies a folder puts its first file in sooner than this.
  static let emptyFolderTime: Duration = .milliseconds(500)
  /// A file that is still being written holds back the rest of a copied folder until no name has been added for this long.
  static let copyPatience: Duration = .seconds(10)
  /// A copied folder is removed once it has been empty and untouched for this long.
  static let emptiedCopyLifetime: Duration = .seconds(3600)
  /// Items that one thread inspects or retires in one go.
  static let groupSize: Int = 512

  // Gathering.
  /// A pause between two files that ends a burst. It is less than a file's settle time, so a lone one loses nothing.
  static let burstPause: Duration = .milliseconds(40)
  static let longestBurstPause: Duration = .seconds(1)
  /// What has gathered goes after this long, even if files keep coming.
  static let longestBurst: Duration = .seconds(10)

  // Sending.
  /// Receivers pass an offer on only to those with the very same, so a larger item for several gets one to itself.
  static let sharedAloneBytes: Int64 = 16 << 20
  /// Between looks at whether a `ferry send` still runs what was queued.
  static let claimPoll: Duration = .seconds(2)

  // Remembering.
  static let loopMemory: Duration = .seconds(30 * 86400)
}
