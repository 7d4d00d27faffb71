/// A handler's decision about a request whose headers have arrived.
package enum HTTPAction {
  /// The server sends this response, and discards any request body.
  case respond(HTTPResponse)
  /// The server passes the request's body to this sink, which then supplies the response.
  case receive(any HTTPBodySink)
}

/// The application behind an `HTTPServer`, such as the page or the LocalSend API.
///
/// The server calls it concurrently, on one thread for each connection. A call may block its thread.
package protocol HTTPHandler: Sendable {
  func handle(_ request: HTTPRequest) throws -> HTTPAction
  /// Returns the response to send when `handle` or a body sink has thrown `error`.
  func response(for error: any Error) -> HTTPResponse
}

/// The consumer of one request's body, such as an upload. The server calls it only on the connection's
/// thread.
package protocol HTTPBodySink: AnyObject {
  func append(_ bytes: UnsafeRawBufferPointer) throws
  /// Returns the response, once the whole body has been appended.
  func finish() throws -> HTTPResponse
  /// Releases the sink. The server calls it once, last, after the response has been sent or the connection is
  /// lost.
  func close()
}

/// The producer of one response's body, such as a download. The server calls it only on the connection's
/// thread.
package protocol HTTPBodySource: AnyObject {
  /// Writes the next bytes to the start of `buffer`, and returns their number. Throwing or returning 0 closes
  /// the connection.
  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int
  /// Releases the source. The server calls it once, and `isComplete` is true if the whole response was sent.
  func close(isComplete: Bool)
}
