/// A request for `HTTPClient` to make. Its closures run on a thread that belongs to this call alone, and may
/// block.
package struct HTTPCall: Sendable {
  /// A closure that writes the next bytes of a request body to the start of a buffer, and returns their
  /// number.
  package typealias Source = @Sendable (UnsafeMutableRawBufferPointer, HTTPCallThread) throws -> Int

  /// The request's body, which also determines the method. `type` is the body's `Content-Type`.
  package enum Body: Sendable {
    /// The request is a GET without a body.
    case none
    /// The request is a POST of bytes that are in memory.
    case bytes([UInt8], type: String)
    /// The request is a POST of `length` bytes, which `read` supplies piece by piece.
    case stream(length: Int64, type: String, read: Source)
  }

  package var url: String
  package var body: Body
  /// The time limit for the whole call, or nil for no limit.
  package var timeout: Duration?
  /// How long the call may send and receive no bytes before it fails, or nil for no limit.
  package var stall: Duration?
  /// The maximum size of `HTTPReply.body` in bytes. A larger reply fails the call.
  package var replyLimit: Int = 64 << 10
  /// A closure that receives the reply's body piece by piece. If it is set, `HTTPReply.body` stays empty.
  package var receive: (@Sendable (UnsafeRawBufferPointer) throws -> Void)?

  package init(_ url: String, body: Body = .none, timeout: Duration? = nil, stall: Duration? = nil) {
    self.url = url
    self.body = body
    self.timeout = timeout
    self.stall = stall
  }
}

/// The status code and body with which a server answered an `HTTPCall`.
package struct HTTPReply: Sendable {
  package let status: Int
  package let body: [UInt8]
}

/// The error for an `HTTPCall` that received no complete reply.
package struct HTTPFailure: Error, CustomStringConvertible {
  /// The cause of the failure. `setup` is a local failure of libcurl, and `broken` is any failure that no
  /// other case covers, such as a lost connection.
  package enum Kind: Sendable {
    case setup, badURL, unreachable, handshake, wrongCertificate, broken, replyTooLarge
  }

  package let kind: Kind
  package let description: String

  init(_ kind: Kind, _ description: String) {
    self.kind = kind
    self.description = description
  }
}
