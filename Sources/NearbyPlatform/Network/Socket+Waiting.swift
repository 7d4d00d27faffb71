import Glibc

/// The calls for a TCP socket that no node's event loop drives, such as one to a server on the internet. Each
/// waits until it is done, or until its task is cancelled.
extension Socket {
  /// A connection is probed after this many seconds of silence, and fails after as many again.
  private static let keepAliveSeconds: Int32 = 45
  private static let keepAliveProbes: Int32 = 3

  /// Returns a socket that listens on a free port, from which `connected(to:from:)` may also dial.
  package static func listeningOnSharedPort(device: String?) throws(SystemError) -> Socket {
    let socket: Socket = try bound(.stream, port: 0, device: device)
    // The option is set after binding, or the kernel could pick a port that another listener shares.
    socket.set(SOL_SOCKET, SO_REUSEPORT, to: 1)
    return socket
  }

  /// Connects to `address`. Two ends that dial each other from their listeners' ports can pass through two
  /// NATs, each of which takes the other end's packet for an answer.
  package static func connected(to address: SocketAddress, from listener: Socket? = nil) async throws
    -> Socket
  {
    let socket = try Socket(.stream, isIPv6: address.isIPv6, device: nil)
    if let listener,
      let local = SocketAddress(numeric: address.isIPv6 ? "::" : "0.0.0.0", port: listener.localPort)
    {
      socket.set(SOL_SOCKET, SO_REUSEPORT, to: 1)
      try systemCall("connect") {
        socket.descriptor.withNumber { number in
          local.withPointer(forIPv6: address.isIPv6) { bind(number, $0, $1) }
        }
      }
    }
    try socket.startConnecting(to: address)
    try await socket.descriptor.wait(until: .writable)
    try Task.checkCancellation()
    try socket.checkConnected()
    return socket
  }

  /// Waits for the next incoming connection, and returns it with its remote address.
  package func nextConnection() async throws -> (Socket, SocketAddress) {
    while true {
      try Task.checkCancellation()
      if let connection = try accept() { return connection }
      try await descriptor.wait(until: .readable)
    }
  }

  /// Waits for bytes, appends as many as fit to `buffer`, and returns their number, which is 0 at the end of
  /// the stream. A cancelled call consumes nothing.
  package func read(into buffer: Buffer) async throws -> Int {
    let count: Int = try await descriptor.whenReady(.readable, "receive") { number in
      buffer.withStorage {
        recv(number, $0.baseAddress?.advanced(by: buffer.count), $0.count - buffer.count, 0)
      }
    }
    buffer.count += count
    return count
  }

  /// Fills `buffer`, and reads nothing beyond it. Returns false if the stream ends first.
  package func fill(_ buffer: Buffer) async throws -> Bool {
    while buffer.count < buffer.capacity {
      guard try await read(into: buffer) > 0 else { return false }
    }
    return true
  }

  package func write(_ buffer: Buffer) async throws {
    var offset: Int = 0
    while offset < buffer.count {
      let start: Int = offset
      offset += try await descriptor.whenReady(.writable, "send") { number in
        buffer.withBytes {
          Glibc.send(number, $0.baseAddress?.advanced(by: start), $0.count - start, Int32(MSG_NOSIGNAL))
        }
      }
    }
  }

  /// Makes the kernel end the connection if the other machine disappears, for a protocol without heartbeats.
  package func keepAlive() {
    set(SOL_SOCKET, SO_KEEPALIVE, to: 1)
    set(Int32(IPPROTO_TCP), TCP_KEEPIDLE, to: Self.keepAliveSeconds)
    set(Int32(IPPROTO_TCP), TCP_KEEPINTVL, to: Self.keepAliveSeconds / Self.keepAliveProbes)
    set(Int32(IPPROTO_TCP), TCP_KEEPCNT, to: Self.keepAliveProbes)
  }
}
