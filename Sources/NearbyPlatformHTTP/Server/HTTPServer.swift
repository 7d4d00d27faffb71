import CNearbyMicroHTTPD
import Glibc
import NearbyPlatform

/// An HTTP/1.1 server built on libmicrohttpd, with a thread for each connection. It serves the page and the
/// LocalSend API.
///
/// A running server retains itself, so the owner must call `stop`.
package final class HTTPServer: Sendable {
  /// The port that the server listens on, or 0 if it serves only adopted connections.
  package let port: UInt16
  private let library: MicroHTTPD
  private let handler: any HTTPHandler
  private let stallSeconds: UInt32
  /// The addresses of the running libmicrohttpd daemons, one for each listener. Each daemon retains this
  /// server.
  private let daemons = Locked<[UInt]>([])

  /// Starts a server on the named interfaces, or on all if `interfaces` is empty. Port 0 picks a free port.
  ///
  /// With `credentials` (a key and its certificate, in PEM), the server uses TLS and requests an optional
  /// certificate from each client. A connection that is idle for `stall` is closed.
  package convenience init(
    port: UInt16, interfaces: [String], credentials: String? = nil, stall: Duration = HTTPLimits.stall,
    handler: any HTTPHandler
  ) throws {
    let listeners: [SharedSocket] = try SharedSocket.listening(on: port, interfaces: interfaces)
    try self.init(on: listeners, credentials: credentials, stall: stall, handler: handler)
  }

  /// Starts a server without a listener, which serves only the connections that are passed to `adopt`.
  package convenience init(stall: Duration, handler: any HTTPHandler) throws {
    try self.init(on: [], credentials: nil, stall: stall, handler: handler)
  }

  private init(on listeners: [SharedSocket], credentials: String?, stall: Duration, handler: any HTTPHandler)
    throws
  {
    library = try MicroHTTPD.load()
    self.handler = handler
    stallSeconds = UInt32(clamping: max(stall.components.seconds, 1))
    port = listeners.first?.localPort ?? 0
    do {
      if listeners.isEmpty { try serve(nil, credentials: credentials) }
      for listener in listeners { try serve(listener.descriptor, credentials: credentials) }
    } catch {
      stop()
      throw error
    }
  }

  /// Serves a connection that was accepted elsewhere and from which nothing has been read. The connection is
  /// closed instead if a connection limit is reached or the server has stopped.
  package func adopt(_ connection: SharedSocket) {
    daemons.withLock { daemons in
      guard let daemon = daemons.first.flatMap(OpaquePointer.init(bitPattern:)), let client = connection.peer,
        let number = try? Self.copy(of: connection.descriptor)
      else { return }
      _ = client.withPointer(forIPv6: client.isIPv6) { library.addConnection(daemon, number, $0, $1) }
    }
  }

  /// Closes every connection and blocks until all handler calls have returned.
  package func stop() {
    let running: [UInt] = daemons.withLock { exchange(&$0, with: []) }
    for daemon in running.compactMap(OpaquePointer.init(bitPattern:)) {
      library.stop(daemon)
      Unmanaged.passUnretained(self).release()
    }
  }

  /// Returns a duplicate of `socket` for libmicrohttpd, which closes every descriptor that it is given.
  private static func copy(of socket: Descriptor) throws -> Int32 {
    try systemCall("serve a socket") { socket.withNumber { fcntl($0, F_DUPFD_CLOEXEC, 0) } }
  }

  /// Starts one libmicrohttpd daemon on `listener`, or without a listener if it is nil.
  private func serve(_ listener: Descriptor?, credentials: String?) throws {
    let number: Int32? = try listener.map(Self.copy)
    let context: Unmanaged<HTTPServer> = .passRetained(self)
    var flags: UInt32 = [MHD_USE_THREAD_PER_CONNECTION, MHD_USE_POLL_INTERNAL_THREAD, MHD_USE_ITC]
      .reduce(0) { $0 | $1.rawValue }
    var options: [MHD_OptionItem] = [
      (MHD_OPTION_CONNECTION_LIMIT, HTTPLimits.connections),
      (MHD_OPTION_PER_IP_CONNECTION_LIMIT, HTTPLimits.connectionsPerAddress),
      (MHD_OPTION_CONNECTION_MEMORY_LIMIT, HTTPLimits.connectionMemory),
      (MHD_OPTION_THREAD_STACK_SIZE, HTTPLimits.threadStack),
      (MHD_OPTION_CONNECTION_TIMEOUT, Int(stallSeconds)),
    ].map { MHD_OptionItem(option: $0, value: $1, ptr_value: nil) }
    if let number {
      options.append(MHD_OptionItem(option: MHD_OPTION_LISTEN_SOCKET, value: Int(number), ptr_value: nil))
    } else {
      flags |= MHD_USE_NO_LISTEN_SOCKET.rawValue
    }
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
      let daemon = ferry_mhd_start(library.start, flags, Self.requestAdvanced, context.toOpaque(), options)
    else {
      context.release()
      throw SystemError(errno == 0 ? EINVAL : errno, "start the HTTP server on port \(port)")
    }
    daemons.withLock { $0.append(UInt(bitPattern: daemon)) }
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
