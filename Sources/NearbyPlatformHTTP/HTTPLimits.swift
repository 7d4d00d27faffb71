/// The bounds of the HTTP server and client.
package enum HTTPLimits {
  /// Each connection has a thread and a buffer. These two count per listening socket.
  package static let connections: Int = 96
  package static let connectionsPerAddress: Int = 24
  /// Holds a request's headers, then pieces of its body.
  static let connectionMemory: Int = 256 << 10
  static let threadStack: Int = 1 << 20
  package static let stall: Duration = .seconds(30)
  /// How much of a refused body is read, so that the client gets to see the refusal.
  static let refusedBody: Int64 = 1 << 20
  static let responseBlock: Int = 256 << 10

  package static let connect: Duration = .seconds(10)
  static let clientBuffer: Int = 256 << 10
  static let redirects: Int = 10
}
