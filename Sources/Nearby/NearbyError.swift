import FoundationEssentials

/// The error type of the Nearby libraries. Programs test its `code`, and show its `message` to people.
///
/// A cancelled task gets `CancellationError` instead.
public struct NearbyError: LocalizedError, Hashable, Sendable, CustomStringConvertible {
  /// The kind of failure. Later versions may add kinds.
  public struct Code: Hashable, Sendable, CustomStringConvertible {
    /// The name of the code.
    public let description: String

    private init(_ name: String) { description = name }

    /// A value given by the caller cannot be used.
    public static let invalidArgument = Code("invalidArgument")
    /// A key or certificate cannot be made, read or stored.
    public static let identity = Code("identity")
    /// The port is taken, or this user may not listen on it.
    public static let portInUse = Code("portInUse")
    /// Advertising or browsing cannot start or has failed.
    public static let discovery = Code("discovery")
    /// No address led to the peer.
    public static let unreachable = Code("unreachable")
    /// The peer was reached but did not answer in time.
    public static let timedOut = Code("timedOut")
    /// One side does not trust the other's key.
    public static let untrusted = Code("untrusted")
    /// The peer declined the invitation or the offer.
    public static let declined = Code("declined")
    /// One side requires encryption and the other refuses it.
    public static let encryptionMismatch = Code("encryptionMismatch")
    /// The peer is not in the session, or has left it.
    public static let notConnected = Code("notConnected")
    /// The connection to the peer broke.
    public static let connectionLost = Code("connectionLost")
    /// The peer sent something the protocol forbids, or speaks another version of it.
    public static let protocolViolation = Code("protocolViolation")
    /// The peer runs a version that is too old, and must be upgraded.
    public static let outdated = Code("outdated")
    /// A stated limit on a size or count was reached.
    public static let limitExceeded = Code("limitExceeded")
    /// One side cancelled the transfer, and it was discarded.
    public static let cancelled = Code("cancelled")
    /// The work stopped early and can be retried.
    public static let interrupted = Code("interrupted")
    /// The node, session or stream was closed.
    public static let closed = Code("closed")
    /// The data to be sent cannot be read.
    public static let sourceUnreadable = Code("sourceUnreadable")
    /// The data changed while it was being sent.
    public static let sourceChanged = Code("sourceChanged")
    /// The receiver has too little free space.
    public static let noSpace = Code("noSpace")
    /// The receiver cannot write what it received.
    public static let storage = Code("storage")
  }

  /// The kind of failure, for programs.
  public let code: Code
  /// A description for people of what failed and what to do. It is safe to print.
  public let message: String
  /// The underlying error, if one came from an encoder, a decoder or the application's own code.
  public let cause: (any Error)?

  /// Creates an error with a code, a message and an optional underlying error.
  public init(_ code: Code, _ message: String, cause: (any Error)? = nil) {
    self.code = code
    self.message = message
    self.cause = cause
  }

  /// The error's `message`.
  public var description: String { message }

  /// The error's `message`, which is therefore also its `localizedDescription`.
  public var errorDescription: String? { message }

  /// Errors are equal when their codes and messages are.
  public static func == (left: NearbyError, right: NearbyError) -> Bool {
    left.code == right.code && left.message == right.message
  }

  /// Hashes the code and the message.
  public func hash(into hasher: inout Hasher) {
    hasher.combine(code)
    hasher.combine(message)
  }
}
