/// The transfer engine's local limits and tuning constants. A peer need not use the same values. The limits
/// that both sides must agree on are in `ResourceLimits`.
enum EngineLimits {
  /// The time within which an offer's whole manifest must arrive.
  static let offerTime: Duration = .seconds(120)
  /// The most offers that a session queues until the application takes them.
  static let queuedOffers: Int = 256
  /// The most steering channels that one peer may have open in a session.
  static let steeringChannels: Int = 4
  /// The bytes of memory that each offer's manifest may use without counting against `sharedListBytes`. The
  /// offer's channel needs more than that anyway.
  static let freeListBytes: Int = 4 << 10
  /// The memory that the manifests of unanswered offers may use together. All strangers share one such
  /// allowance, and all other devices share a second.
  static let sharedListBytes: Int = 512 << 20
  /// The bytes of memory that each item is assumed to use if an offer has several, in addition to its
  /// entries.
  static let itemBytes: Int = 320
  /// The longest wait for a final message, such as a receipt or an `abort`, to be sent or to arrive.
  static let lastWordTime: Duration = .seconds(3)
  /// The longest wait for an earlier attempt to release an item that a new attempt needs.
  static let takeoverTime: Duration = .seconds(60)
  /// The shortest time between two progress reports while content arrives.
  static let progressInterval: Duration = .milliseconds(50)

  /// The smallest transfer that uses several links. A smaller transfer ends before another link could
  /// connect.
  static let smallestMultiLinkTransfer: Int64 = 1 << 20
  /// The most channels that one transfer uses, over all its links.
  static let links: Int = 32
  /// The most messages, other than requests and answers, that may wait to be written to one link. A link with
  /// more is closed. Each item of an offer may need two.
  static let unsentMessages: Int = 1 << 18
  /// How often a receiver with several sources runs its scheduler even if no source sends anything.
  static let planningInterval: Duration = .milliseconds(20)
  /// The most combinations of device and link for which a transfer's `CarrierLog` counts bytes.
  static let loggedCarriers: Int = 64

  /// The number of tasks that create small files in parallel. Creation is the main cost of a small file, and
  /// it scales across threads.
  static let fileCreators: Int = 3
  /// The number of bytes written to a file after which the kernel is asked to start writing them to disk.
  static let writeBackBytes: Int64 = 8 << 20
  /// The number of small files after which they are written to disk together. It is more than `groupEntries`,
  /// since a group of small items is committed at once anyway.
  static let writeBackFiles: Int = 2000
  /// The most entries that a staged tree may have for its files to stay open until they are flushed. On a
  /// network or FUSE file system they always do.
  static let heldFiles: Int = 16
  /// The number of times that an item is staged before it fails because another program keeps changing its
  /// staged files.
  static let stagingRounds: Int = 3

  /// The largest size in bytes at which an item counts as small, if its offer has several items. Small items
  /// are fetched in groups, and start again from zero after an interruption.
  static let smallItemBytes: Int = 1 << 20
  /// The time that fetching one group of small items should take.
  static let groupTime: Duration = .milliseconds(250)
  /// The bounds on the size in bytes that a group of small items aims for.
  static let groupBytes: ClosedRange<Int> = (64 << 10)...(8 << 20)
  /// The most entries in one group of small items.
  static let groupEntries: Int = 1024
  /// The most staged groups that may wait for their commit. Each waiting group holds file descriptors.
  static let stagedGroups: Int = 8
  /// A commit of at least this many items assumes that more items of the offer are being staged. It counts
  /// their bytes too when it chooses how to flush.
  static let longListItems: Int = 64
  /// The number of bytes after which a sender checks again whether the file that it is reading has changed.
  static let recheckBytes: Int64 = 64 << 20
  /// The smallest chunk, in bytes, that is compressed when there is no rate limit. Compressing a smaller
  /// chunk saves less than a packet.
  static let smallestCompressed: Int = 4097
  /// A delta transfer needs both the old file and the missing part of the new file to have this many bytes.
  /// For less, finding the differences costs more than it saves.
  static let smallestDelta: Int64 = 32 << 10
  /// The most chunks of a file's old version that a delta transfer indexes in order to find matches.
  static let indexedChunks: Int = 1 << 18
  /// The highest number that is tried in a numbered name such as `report (1).pdf`.
  static let nameAttempts: Int = 1_000_000

  /// The number at which the search for a free numbered name changes from counting up to binary search.
  static let namesTriedInTurn: Int = 4
  /// The search for a name's existing numbered versions ends after this many unused numbers in a row.
  static let versionGap: Int = 8
  /// The smallest file size at which an update treats an equal size alone as evidence that a file was
  /// renamed.
  static let smallestTellingSize: Int64 = 1 << 20

  /// The smallest content, in bytes, that is relayed. For less, connecting the receivers to each other takes
  /// longer than sending to each of them.
  static let smallestRelayed: Int64 = 2 << 20
  /// The longest time that a commit waits for a fellow receiver to fetch the rest of the staged content.
  static let relayLinger: Duration = .seconds(1)

  /// How long the journal keeps the record of a delivery, so that its receipt can be repeated.
  static let receiptLifetime: Duration = .seconds(90 * 86_400)
  /// The most records of deliveries that the journal keeps.
  static let receipts: Int = 200_000
}
