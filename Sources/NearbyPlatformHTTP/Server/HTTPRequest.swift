import CNearbyLinux
import CNearbyMicroHTTPD
import Glibc
import NearbyPlatform

/// A request that `HTTPServer` passes to its `HTTPHandler`.
///
/// It points into libmicrohttpd's connection, so it may be used only on that connection's thread, and only
/// until the response has been sent.
package struct HTTPRequest {
  package let method: String
  /// The URL's path, percent-decoded and without the query.
  package let path: String
  let connection: OpaquePointer
  let library: MicroHTTPD
  let stallSeconds: UInt32

  package func header(_ name: String) -> String? { value(name, MHD_HEADER_KIND) }
  package func query(_ name: String) -> String? { value(name, MHD_GET_ARGUMENT_KIND) }

  /// The declared size of the body in bytes, or 0 if none is declared. It is nil for a chunked body.
  package var contentLength: Int64? {
    header("Transfer-Encoding") == nil ? Int64(header("Content-Length") ?? "0") : nil
  }

  /// The client's numeric address, with its zone if it is link-local.
  package var clientHost: String {
    info(MHD_CONNECTION_INFO_CLIENT_ADDRESS)?.client_addr.flatMap { SocketAddress($0)?.host } ?? ""
  }

  /// The certificate, in DER, whose key the client proved to hold in the TLS handshake. It is nil if the
  /// client sent none.
  package var clientCertificate: [UInt8]? {
    var count: UInt32 = 0
    guard let session = library.tlsSession(of: connection),
      let chain = library.peerCertificates(session, &count), count > 0
    else { return nil }
    let leaf = chain.load(as: gnutls_datum_t.self)
    return Array(UnsafeBufferPointer(start: leaf.data, count: Int(leaf.size)))
  }

  /// Whether the client has closed the connection or the server is stopping.
  package var isAbandoned: Bool {
    var watched: pollfd = hangUp
    return poll(&watched, 1, 0) > 0
  }

  /// Runs `work` and blocks until it ends. `work` is cancelled if the client closes the connection or the
  /// server stops. The connection's idle timeout does not run during the wait.
  package func wait<Value: Sendable>(for work: @escaping @Sendable () async throws -> Value) throws -> Value {
    ferry_mhd_set_timeout(library.setConnectionOption, connection, 0)
    defer { ferry_mhd_set_timeout(library.setConnectionOption, connection, stallSeconds) }
    return try blockThread(for: work, cancellingOn: hangUp)
  }

  /// Blocks until the client closes the connection or stalls, and returns whether its TCP stack acknowledged
  /// every byte. A client that closes with unread bytes resets the connection, which gives false.
  ///
  /// Call it only after the whole of a response with `Connection: close` has been written.
  package func waitUntilAcknowledged() -> Bool {
    var previouslyUnacknowledged: Int32 = .max
    while true {
      var watched: pollfd = hangUp
      var unacknowledged: Int32 = 0
      let count: Int32? = try? systemCall("wait") {
        poll(&watched, 1, Int32(clamping: Int(stallSeconds) * 1000))
      }
      guard watched.revents & Int16(POLLERR) == 0, ioctl(socket, UInt(TIOCOUTQ), &unacknowledged) == 0 else {
        return false
      }
      if count != 0 || unacknowledged == 0 || unacknowledged >= previouslyUnacknowledged {
        return unacknowledged == 0
      }
      previouslyUnacknowledged = unacknowledged
    }
  }

  /// Writes an empty response with `status` directly to the connection, which the caller then closes.
  ///
  /// libmicrohttpd cannot queue a response in the middle of a request's body, but that is when a stalled or
  /// endless body must be refused.
  func interrupt(status: Int) {
    let phrase = String(cString: library.reasonPhrase(UInt32(clamping: status)))
    let text: String = "HTTP/1.1 \(status) \(phrase)\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
    if let session = library.tlsSession(of: connection) {
      _ = library.sendRecord(session, text, text.utf8.count)
    } else {
      _ = send(socket, text, text.utf8.count, Int32(MSG_NOSIGNAL) | Int32(MSG_DONTWAIT))
    }
  }

  private var socket: Int32 { info(MHD_CONNECTION_INFO_CONNECTION_FD)?.connect_fd ?? -1 }

  /// A `poll` request that fires when the client closes the connection. Swift's Glibc module lacks POLLRDHUP,
  /// so EPOLLRDHUP, which has the same value, is used.
  private var hangUp: pollfd { pollfd(fd: socket, events: Int16(EPOLLRDHUP.rawValue), revents: 0) }

  private func info(_ type: MHD_ConnectionInfoType) -> MHD_ConnectionInfo? {
    ferry_mhd_info(library.connectionInfo, connection, type)?.pointee
  }

  private func value(_ name: String, _ kind: MHD_ValueKind) -> String? {
    var start: MicroHTTPD.Text?
    var count: Int = 0
    guard library.lookUp(connection, kind.rawValue, name, name.utf8.count, &start, &count) == MHD_YES.rawValue
    else { return nil }
    return String(decoding: UnsafeRawBufferPointer(start: start, count: count), as: UTF8.self)
  }
}
