/// How to send a resource.
public struct SendOptions: Sendable {
  /// Whether and how content is compressed. Data that does not shrink always goes as it is.
  public struct Compression: Hashable, Sendable {
    enum Choice { case automatic, off, zstd, deflate }

    let choice: Choice

    /// Compresses while that is faster than the bare link, and harder the slower the link is.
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
  /// A cap on the bytes sent each second. Transfers that are given the same one share it.
  public var limit: RateLimit?
  /// How long the peer has to accept or decline. After that the offer is withdrawn and `send` throws `.timedOut`.
  /// Without one, the offer stands for as long as the peer is a member.
  public var answerTimeout: Duration?
  /// Lets this receiver and those of the group's other sends pass the same files on to each other.
  public var relay: RelayGroup?

  /// Options that default to adaptive compression at full speed.
  public init(compression: Compression = .automatic, limit: RateLimit? = nil, answerTimeout: Duration? = nil)
  {
    self.compression = compression
    self.limit = limit
    self.answerTimeout = answerTimeout
  }
}
