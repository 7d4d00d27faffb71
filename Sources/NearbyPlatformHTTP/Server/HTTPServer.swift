import CNearbyMicroHTTPD
import Glibc
import NearbyPlatform

/// An HTTP/1.1 server built on libmicrohttpd, with a thread for each connection. It serves the page and the
/// LocalSend API.
///
/// It has no listener of its own, and serves the connections that are passed to `adopt`. A running server retains itself, so the owner must call `stop`.
package final class HTTPServer: Sendable {
  private let library: MicroHTTPD
  private let handler: any HTTPHandler
  private let stallSeconds: UInt32
  /// The address of the libmicrohttpd daemon, which retains this server. It is 0 once the server has stopped.
  private let daemon = Locked<UInt>(0)

  /// Starts a server.
  ///
  /// With `credentials` (a key and its certificate, in PEM), the server uses TLS and requests an optional
  /// certificate from each client. A connection that is idle for `stall` is closed.
  package init(credentials: String? = nil, stall: Duration = HTTPLimits.stall, handler: any HTTPHandler)
    throws
  {
    library = try MicroHTTPD.load()
    self.handler = handler
    stallSeconds = UInt32(clamping: max(stall.components.seconds, 1))
    try startDaemon(credentials: credentials)
  }

  /// Serves a connection that was accepted elsewhere and from which nothing has been read. The connection is
  /// closed instead if a connection limit is reached or the server has stopped.
  package func adopt(_ connection: SharedSocket) {
    daemon.withLock { address in
      guard let daemon = OpaquePointer(bitPattern: address), let client = connection.peer,
        let number = try? Self.copy(of: connection.descriptor)
      else { return }
      _ = client.withPointer(forIPv6: client.isIPv6) { library.addConnection(daemon, number, $0, $1) }
    }
  }

  /// Closes every connection and blocks until all handler calls have returned.
  package func stop() {
    guard let running = OpaquePointer(bitPattern: daemon.withLock { exchange(&$0, with: 0) }) else { return }
    library.stop(running)
    Unmanaged.passUnretained(self).release()
  }

  /// Returns a duplicate of `socket` for libmicrohttpd, which closes every descriptor that it is given.
  private static func copy(of socket: Descriptor) throws -> Int32 {
    try systemCall("serve a socket") { socket.withNumber { fcntl($0, F_DUPFD_CLOEXEC, 0) } }
  }

  private func startDaemon(credentials: String?) throws {
    let context: Unmanaged<HTTPServer> = .passRetained(self)
    var flags: UInt32 = [
      MHD_USE_THREAD_PER_CONNECTION, MHD_USE_POLL_INTERNAL_THREAD, MHD_USE_ITC, MHD_USE_NO_LISTEN_SOCKET,
    ]
    .reduce(0) { $0 | $1.rawValue }
    var options: [MHD_OptionItem] = [
      (MHD_OPTION_CONNECTION_LIMIT, HTTPLimits.connections),
      (MHD_OPTION_PER_IP_CONNECTION_LIMIT, HTTPLimits.connectionsPerAddress),
      (MHD_OPTION_CONNECTION_MEMORY_LIMIT, HTTPLimits.connectionMemory),
      (MHD_OPTION_THREAD_STACK_SIZE, HTTPLimits.threadStack),
      (MHD_OPTION_CONNECTION_TIMEOUT, Int(stallSeconds)),
    ].map { MHD_OptionItem(option: $0, value: $1, ptr_value: nil) }
    options.append(Self.option(MHD_OPTION_NOTIFY_COMPLETED, calling: Self.requestEnded, context))
    options.append(Self.option(MHD_OPTION_NOTIFY_CONNECTION, calling: Self.connectionChanged, context))

    // GnuTLS copies the key and the certificate while the daemon starts, so these strings can be freed
    // afterwards.
    let pem: UnsafeMutablePointer<CChar>? = credentials.flatMap { strdup($0) }
    let priorities: UnsafeMutablePointer<CChar>? = strdup("NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2")
    defer { for copy in [pem, priorities] { free(copy) } }
    if credentials != nil {
      flags |= MHD_USE_TLS.rawValue
      options += [
        (MHD_OPTION_HTTPS_MEM_KEY, pem), (MHD_OPTION_HTTPS_MEM_CERT, pem),
        (MHD_OPTION_HTTPS_PRIORITIES, priorities),
      ].map { MHD_OptionItem(option: $0, value: 0, ptr_value: $1) }
    }
    options.append(MHD_OptionItem(option: MHD_OPTION_END, value: 0, ptr_value: nil))
    guard
      let started = ferry_mhd_start(library.start, flags, Self.requestAdvanced, context.toOpaque(), options)
    else {
      context.release()
      throw SystemError(errno == 0 ? EINVAL : errno, "start the HTTP server")
    }
    daemon.withLock { $0 = UInt(bitPattern: started) }
  }

  private static func option<Callback>(
    _ option: MHD_OPTION, calling callback: Callback, _ context: Unmanaged<HTTPServer>
  ) -> MHD_OptionItem {
    MHD_OptionItem(
      option: option, value: unsafeBitCast(callback, to: Int.self), ptr_value: context.toOpaque())
  }

  /// The callback for each opened or closed connection. It makes a new TLS connection request a client
  /// certificate.
  private static let connectionChanged: MHD_NotifyConnectionCallback = { context, connection, _, change in
    guard change == MHD_CONNECTION_NOTIFY_STARTED, let context, let connection else { return }
    let library: MicroHTTPD = Unmanaged<HTTPServer>.fromOpaque(context).takeUnretainedValue().library
    // GnuTLS is called directly, because libmicrohttpd's own option also sends a list of acceptable issuers,
    // and some clients then send no certificate.
    if let session = library.tlsSession(of: connection) {
      library.requestCertificate(session, GNUTLS_CERT_REQUEST.rawValue)
    }
  }

  /// The callback that libmicrohttpd calls for a request's headers, for each piece of its body, and at the
  /// body's end. `slot` holds the request's retained `HTTPExchange` between the calls.
  private static let requestAdvanced: MHD_AccessHandlerCallback = {
    context, connection, path, method, _, piece, pieceSize, slot in
    guard let context, let connection, let path, let method, let pieceSize, let slot else { return MHD_NO }
    guard let storedExchange = slot.pointee else {
      let server = Unmanaged<HTTPServer>.fromOpaque(context).takeUnretainedValue()
      let request = HTTPRequest(
        method: String(cString: method), path: String(cString: path), connection: connection,
        library: server.library, stallSeconds: server.stallSeconds)
      let exchange = HTTPExchange(request, handler: server.handler)
      slot.pointee = Unmanaged.passRetained(exchange).toOpaque()
      return exchange.begin() ? MHD_YES : MHD_NO
    }
    let exchange = Unmanaged<HTTPExchange>.fromOpaque(storedExchange).takeUnretainedValue()
    let bytes = UnsafeRawBufferPointer(start: piece, count: pieceSize.pointee)
    // A size of zero reports to libmicrohttpd that the whole piece was consumed.
    pieceSize.pointee = 0
    let staysOpen: Bool = bytes.isEmpty ? exchange.end() : exchange.receive(bytes)
    return staysOpen ? MHD_YES : MHD_NO
  }

  /// The callback for a request that has finished or failed. It closes and releases the request's
  /// `HTTPExchange`.
  private static let requestEnded: MHD_RequestCompletedCallback = { _, _, slot, outcome in
    guard let storedExchange = slot?.pointee else { return }
    slot?.pointee = nil
    Unmanaged<HTTPExchange>.fromOpaque(storedExchange).takeRetainedValue().close(outcome)
  }
}
