/// The options for sending a resource. Pass them to `Session.send`.
public struct SendOptions: Sendable {
  /// Whether and how content is compressed. Data that does not shrink is always sent uncompressed. So are
  /// pieces of up to 4 KiB, unless there is a rate limit.
  public struct Compression: Hashable, Sendable {
    enum Choice { case automatic, off, zstd, deflate }

    let choice: Choice

    /// Compresses only while that makes the transfer faster, and uses a higher level on a slower link.
    public static let automatic = Compression(choice: .automatic)
    /// Never compresses.
    public static let off = Compression(choice: .off)
    /// Compresses even on a fast link, with Zstandard. A peer that lacks Zstandard gets deflate.
    public static let zstd = Compression(choice: .zstd)
    /// Compresses even on a fast link, with deflate.
    public static let deflate = Compression(choice: .deflate)
  }

  /// Whether content is compressed on its way to the peer, and in which format. The peer stores it
  /// uncompressed.
  public var compression: Compression
  /// A limit on the bytes sent per second. Transfers that are given the same `RateLimit` share it.
  public var limit: RateLimit?
  /// The time that the peer has to accept or decline. After that the offer is withdrawn, and `send` throws
  /// `.timedOut`. With nil, the offer stays open for as long as the peer is a member of the session.
  public var answerTimeout: Duration?
  /// The group of sends whose receivers may relay the same files to each other, or nil for no relaying.
  public var relay: RelayGroup?

  /// Creates options. The defaults are automatic compression, no rate limit and no timeout.
  public init(compression: Compression = .automatic, limit: RateLimit? = nil, answerTimeout: Duration? = nil)
  {
    self.compression = compression
    self.limit = limit
    self.answerTimeout = answerTimeout
  }
}
