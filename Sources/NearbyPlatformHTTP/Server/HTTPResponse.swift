/// What a server answers.
package struct HTTPResponse {
  package enum Body {
    case bytes([UInt8])
    /// The answer to HEAD needs no source.
    case stream((any HTTPBodySource)?, length: Int64)
  }

  package var status: Int
  package var headers: [String: String]
  package var body: Body

  package init(status: Int = 200, headers: [String: String] = [:], body: Body = .bytes([])) {
    self.status = status
    self.headers = headers
    self.body = body
  }
}

/// What to do with a request whose headers have arrived.
package enum HTTPAction {
  case respond(HTTPResponse)
  case receive(any HTTPBodySink)
}

/// Answers requests. It is called on one thread per connection, and may block that thread.
package protocol HTTPHandler: Sendable {
  func handle(_ request: HTTPRequest) throws -> HTTPAction
  /// The answer when `handle` or a sink throws.
  func response(for error: any Error) -> HTTPResponse
}

/// Takes a request's body piece by piece.
package protocol HTTPBodySink: AnyObject {
  func append(_ bytes: UnsafeRawBufferPointer) throws
  func finish() throws -> HTTPResponse
  /// Called once, last: the answer has been sent or the connection is lost.
  func close()
}

/// Makes a response's body piece by piece.
package protocol HTTPBodySource: AnyObject {
  /// Fills the start of `buffer` and returns the count. Throwing breaks the connection.
  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int
  /// Called once. `isComplete` tells whether the response was sent to its end.
  func close(isComplete: Bool)
}
