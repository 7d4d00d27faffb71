/// A request for `HTTPClient` to make. Its closures run on the call's own thread and may block.
package struct HTTPCall: Sendable {
  package typealias Source = @Sendable (UnsafeMutableRawBufferPointer, HTTPCallThread) throws -> Int

  package enum Body: Sendable {
    /// A GET.
    case none
    /// A POST.
    case bytes([UInt8], type: String)
    /// A POST of `length` bytes from `read`, which fills the start of a buffer and returns the count.
    case stream(length: Int64, type: String, read: Source)
  }

  package var url: String
  package var body: Body
  /// For the whole call.
  package var timeout: Duration?
  /// For a time in which no byte moves.
  package var stall: Duration?
  /// The most that `HTTPReply.body` may hold.
  package var replyLimit: Int = 64 << 10
  /// Takes the reply's body in place of `HTTPReply.body`.
  package var receive: (@Sendable (UnsafeRawBufferPointer) throws -> Void)?

  package init(_ url: String, body: Body = .none, timeout: Duration? = nil, stall: Duration? = nil) {
    self.url = url
    self.body = body
    self.timeout = timeout
    self.stall = stall
  }
}

package struct HTTPReply: Sendable {
  package let status: Int
  package let body: [UInt8]
}

/// A call that got no complete reply.
package struct HTTPFailure: Error, CustomStringConvertible {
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
