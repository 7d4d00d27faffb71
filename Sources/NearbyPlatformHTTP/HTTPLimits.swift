/// The limits and timeouts of the HTTP server and client.
package enum HTTPLimits {
  /// The maximum number of connections to one server. Each connection costs a thread and a
  /// buffer.
  package static let connections: Int = 96
  /// The maximum number of connections from one client address to one server.
  package static let connectionsPerAddress: Int = 24
  /// The size in bytes of each connection's buffer, which holds a request's headers and then pieces of its
  /// body.
  static let connectionMemory: Int = 256 << 10
  static let threadStack: Int = 1 << 20
  /// How long a connection may be idle before the server closes it.
  package static let stall: Duration = .seconds(30)
  /// The number of bytes of a refused request's body that the server reads and discards. Many clients read
  /// the response only after they have sent the whole body.
  static let refusedBody: Int64 = 1 << 20
  /// The number of bytes that the server requests from an `HTTPBodySource` at a time.
  static let responseBlock: Int = 256 << 10

  /// How long the client waits for a connection to be established.
  package static let connect: Duration = .seconds(10)
  static let clientBuffer: Int = 256 << 10
  static let redirects: Int = 10
}
