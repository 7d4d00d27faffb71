/// The options for sending a resource. Pass them to `Session.send`.
public struct SendOptions: Sendable {
  /// Whether and how content is compressed. Data that does not shrink is always sent uncompressed.
  public struct Compression: Hashable, Sendable {
    enum Choice { case automatic, off, zstd, deflate }

    let choice: Choice

    /// Compresses only while that makes the transfer faster, and uses a higher level on a slower link.
    public static let automatic = Compression(choice: .automatic)
    /// Never compresses.
    public static let off = Compression(choice: .off)
    /// Always compresses with Zstandard, or with deflate if the peer lacks it.
    public static let zstd = Compression(choice: .zstd)
    /// Always compresses with deflate.
    public static let deflate = Compression(choice: .deflate)
  }

  /// Whether and how content is compressed.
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
