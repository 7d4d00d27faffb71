/// This side's bounds and tuning. A peer need not share them; the protocol's own are in `ResourceLimits`.
enum EngineLimits {
  /// For an offer's whole list to arrive.
  static let offerTime: Duration = .seconds(120)
  /// Offers of one session that the application has not taken yet.
  static let queuedOffers: Int = 256
  /// Every offer may use this much for its list…
  static let freeListBytes: Int = 1 << 20
  /// …and the undecided ones share this for the rest.
  static let sharedListBytes: Int = 512 << 20
  /// For a receipt or an abort to find room on the channel.
  static let lastWordTime: Duration = .seconds(3)
  /// For an earlier attempt at the same transfer to let go of it.
  static let takeoverTime: Duration = .seconds(60)
  static let progressInterval: Duration = .milliseconds(50)

  /// Creating files is what small ones cost, and it scales across threads.
  static let fileCreators: Int = 3
  static let writeBackBytes: Int64 = 8 << 20
  /// Up to this many entries are flushed one by one, which spares waiting for other programs' writes.
  static let separateFlushes: Int = 16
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

  /// How long a receipt can be repeated, and how many are kept.
  static let receiptLifetime: Duration = .seconds(90 * 86_400)
  static let receipts: Int = 200_000
}
