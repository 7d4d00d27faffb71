/// The status, headers and body with which an `HTTPHandler` answers a request.
package struct HTTPResponse {
  /// The content of a response.
  package enum Body {
    case bytes([UInt8])
    /// A body of `length` bytes that a source supplies piece by piece. The source may be nil in a response to
    /// HEAD.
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
