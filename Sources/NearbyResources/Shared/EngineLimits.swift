/// This side's bounds and tuning. A peer need not share them; the protocol's own are in `ResourceLimits`.
enum EngineLimits {
  /// For an offer's whole list to arrive.
  static let offerTime: Duration = .seconds(120)
  /// Offers of one session that the application has not taken yet.
  static let queuedOffers: Int = 256
  /// Every offer may use this much for its list, which is less than its channel costs…
  static let freeListBytes: Int = 4 << 10
  /// …and the unanswered ones share this for the rest: once for all strangers, and once for all others.
  static let sharedListBytes: Int = 512 << 20
  /// What an item of a shared offer counts for, besides its entries.
  static let itemBytes: Int = 320
  /// For a receipt or an abort to find room on the channel.
  static let lastWordTime: Duration = .seconds(3)
  /// For an earlier attempt at the same transfer to let go of it.
  static let takeoverTime: Duration = .seconds(60)
  static let progressInterval: Duration = .milliseconds(50)

  /// A smaller transfer is over before another link could join.
  static let smallestSpread: Int64 = 1 << 20
  /// The links of one transfer.
  static let links: Int = 16
  /// A link that falls this many numbered messages behind is dropped. Each item of an offer may need two.
  static let unsentMessages: Int = 1 << 18
  /// How often several sources are looked over while none says anything.
  static let planningInterval: Duration = .milliseconds(20)
  static let loggedCarriers: Int = 64

  /// Creating files is what small ones cost, and it scales across threads.
  static let fileCreators: Int = 3
  static let writeBackBytes: Int64 = 8 << 20
  /// Up to this many entries stay open until they are flushed.
  static let heldFiles: Int = 16
  /// Times that an item is staged before whatever keeps disturbing it is reported.
  static let stagingRounds: Int = 3

  /// An item of a shared offer up to this size is fetched with others, and again in full after an interruption.
  static let smallItemBytes: Int = 1 << 20
  /// Small items are fetched in groups of about this much time, within these bounds.
  static let groupTime: Duration = .milliseconds(250)
  static let groupBytes: ClosedRange<Int> = (64 << 10)...(8 << 20)
  static let groupEntries: Int = 1024
  /// How far fetching may run ahead of committing. Each group holds descriptors.
  static let stagedGroups: Int = 8
  /// How often a sender looks whether the file that it is reading has changed.
  static let recheckBytes: Int64 = 64 << 20
  /// Below this, compression saves less than a packet.
  static let smallestCompressed: Int = 4097
  /// Below this, finding the differences costs more than it saves.
  static let smallestDelta: Int64 = 32 << 10
  /// The chunks of an old version that are remembered while looking for matches.
  static let indexedChunks: Int = 1 << 18
  /// Tries at a free name: `report (1).pdf` up to this.
  static let nameAttempts: Int = 1_000_000

  /// From this number on, a free name is found by halving.
  static let namesTriedInTurn: Int = 4
  /// The search for a name's numbered versions ends after this many free numbers in a row.
  static let versionGap: Int = 8
  /// From this size on, an update takes an equal size alone as the sign of a renamed file.
  static let smallestTellingSize: Int64 = 1 << 20

  /// Below this, introducing receivers to each other takes longer than sending to each.
  static let smallestRelayed: Int64 = 2 << 20
  /// How long a commit waits for a fellow receiver to take the rest.
  static let relayLinger: Duration = .seconds(1)

  /// How long a receipt can be repeated, and how many are kept.
  static let receiptLifetime: Duration = .seconds(90 * 86_400)
  static let receipts: Int = 200_000
}
