/// The abilities of one source of content, as its owner describes them to `RangeScheduler`.
package struct SourceTraits: Equatable, Sendable {
  /// Whether the source is a link to the sender, and not a fellow. Only the sender answers inquiries and
  /// confirms content.
  package var isSender: Bool
  /// The most requests that may be outstanding at the source.
  package var depth: Int
  /// The ranges of content that the source can serve, in ascending order, or nil if it can serve everything.
  package var holdings: [Range<Int64>]?
  /// The alignment of requests in bytes, at least 1. Where possible, a request ends at a multiple of it.
  package var grain: Int64
  /// The bytes that the source may have outstanding however slow it has been. This is for a fellow, whose
  /// rate reflects its own upstream.
  package var leastAllowance: Int64
  /// Whether the source's content has already been verified against the sender's digests when it reaches the
  /// scheduler.
  package var isVerified: Bool

  package init(
    isSender: Bool, depth: Int, holdings: [Range<Int64>]? = nil, grain: Int64 = 64 << 10,
    leastAllowance: Int64 = 0,
    isVerified: Bool = false
  ) {
    self.leastAllowance = leastAllowance
    self.isVerified = isVerified
    self.isSender = isSender
    self.depth = depth
    self.holdings = holdings
    self.grain = grain
  }
}

/// How much content a receiver requests from the sender, which depends on whether a fellow may supply it.
package enum SenderRole: Sendable {
  /// No fellow will supply content, so a single link is asked for everything at once.
  case sole
  /// A fellow may take over at any moment. Requests stay small, since the sender's introduction would queue
  /// behind their answers.
  case replaceable
  /// The sender is asked for no content, however long the fellows take.
  case standingBy
}
