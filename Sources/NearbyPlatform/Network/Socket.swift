import CNearbyLinux
import Glibc

/// A non-blocking TCP or UDP socket, which a node drives from its `EventLoop`.
///
/// No call blocks, and writing to a broken connection never raises SIGPIPE. Copies share the descriptor,
/// which closes with the last copy.
package struct Socket: Sendable {
  package enum Kind: Sendable { case stream, datagram }

  private static let backlog: Int32 = 4096
  private static let datagramBufferSize: Int32 = 1 << 20
  private static let flags = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)

  package let descriptor: Descriptor
  private let isIPv6: Bool

  private init(descriptor: Descriptor, isIPv6: Bool) {
    self.descriptor = descriptor
    self.isIPv6 = isIPv6
  }

  /// Wraps a stream socket of any family that is already connected and non-blocking.
  package init(connected descriptor: Descriptor) { self.init(descriptor: descriptor, isIPv6: false) }

  /// Creates an unconnected socket. If `device` names an interface, the socket uses only that interface.
  init(_ kind: Kind, isIPv6: Bool, device: String?) throws(SystemError) {
    let type = Int32((kind == .stream ? SOCK_STREAM : SOCK_DGRAM).rawValue) | Self.flags
    let number: Int32 = try systemCall("make a socket") { socket(isIPv6 ? AF_INET6 : AF_INET, type, 0) }
    self.init(descriptor: Descriptor(owning: number), isIPv6: isIPv6)
    if let device {
      try systemCall("use interface \(printable(device))") {
        setsockopt(number, SOL_SOCKET, SO_BINDTODEVICE, device, socklen_t(device.utf8.count))
      }
    }
    // Accepted sockets inherit TCP_NODELAY from their listener.
    if kind == .stream { set(Int32(IPPROTO_TCP), TCP_NODELAY, to: 1) }
  }

  /// Returns a socket that is bound to `port` on every IPv4 and IPv6 address, or only on the interface named
  /// `device`. A stream socket is also listening.
  package static func bound(_ kind: Kind, port: UInt16, device: String?) throws(SystemError) -> Socket {
    let socket: Socket
    do {
      socket = try Socket(kind, isIPv6: true, device: device)
      socket.set(Int32(IPPROTO_IPV6), IPV6_V6ONLY, to: 0)
    } catch {
      guard error.code == EAFNOSUPPORT else { throw error }
      socket = try Socket(kind, isIPv6: false, device: device)
    }
    if kind == .stream {
      socket.set(SOL_SOCKET, SO_REUSEADDR, to: 1)
    } else {
      socket.set(SOL_SOCKET, SO_RCVBUF, to: datagramBufferSize)
    }
    let action: String = "listen on \(kind == .stream ? "TCP" : "UDP") port \(port)"
    let any = SocketAddress(numeric: socket.isIPv6 ? "::" : "0.0.0.0", port: port)
    try systemCall(action) {
      socket.descriptor.withNumber { number in
        any?.withPointer(forIPv6: socket.isIPv6) { bind(number, $0, $1) } ?? -1
      }
    }
    if kind == .stream { try systemCall(action) { socket.descriptor.withNumber { listen($0, backlog) } } }
    return socket
  }

  /// Returns a TCP socket that has started to connect. The socket becomes writable when connecting has
  /// succeeded or failed, and `checkConnected` then reports which.
  package static func connecting(to address: SocketAddress, device: String?) throws(SystemError) -> Socket {
    let socket = try Socket(.stream, isIPv6: address.isIPv6, device: device)
    try socket.startConnecting(to: address)
    return socket
  }

  func startConnecting(to address: SocketAddress) throws(SystemError) {
    let code: Int32 = descriptor.withNumber { number in
      address.withPointer(forIPv6: address.isIPv6) { connect(number, $0, $1) == 0 ? 0 : errno }
    }
    guard [0, EINPROGRESS, EINTR].contains(code) else { throw SystemError(code, "connect") }
  }

  /// Returns the two connected ends of a Unix stream socket, for connections that use no network.
  package static func pair() throws(SystemError) -> (Socket, Socket) {
    var numbers: [Int32] = [-1, -1]
    try systemCall("make a socket") { socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue) | flags, 0, &numbers) }
    let ends: [Socket] = numbers.map { Socket(descriptor: Descriptor(owning: $0), isIPv6: false) }
    return (ends[0], ends[1])
  }

  /// Throws if connecting failed. Call it once a socket from `connecting` has become writable.
  package func checkConnected() throws(SystemError) {
    var code: Int32 = 0
    var length = socklen_t(MemoryLayout<Int32>.size)
    try systemCall("connect") {
      descriptor.withNumber { getsockopt($0, SOL_SOCKET, SO_ERROR, &code, &length) }
    }
    if code != 0 { throw SystemError(code, "connect") }
  }

  package var localAddress: SocketAddress? {
    let (_, address) = SocketAddress.filled { address, length in
      descriptor.withNumber { getsockname($0, address, length) }
    }
    return address
  }

  package var localPort: UInt16 { localAddress?.port ?? 0 }

  /// Returns the next pending connection and its remote address, or nil if no connection is pending.
  package func accept() throws(SystemError) -> (Socket, SocketAddress)? {
    let (number, address): (Int32?, SocketAddress?) = try SocketAddress.filled {
      (address, length) throws(SystemError) in
      try unlessBlocked("accept a connection") { ferry_accept4($0, address, length, Self.flags) }
    }
    guard let number else { return nil }
    let socket = Socket(descriptor: Descriptor(owning: number), isIPv6: isIPv6)
    return address.map { (socket, $0) }
  }

  /// Appends received bytes to `buffer` and returns their number. Returns nil if no bytes are available yet,
  /// and 0 at the end of the stream.
  package func receive(into buffer: Buffer) throws(SystemError) -> Int? {
    let count: Int? = try buffer.withStorage { (storage) throws(SystemError) in
      try unlessBlocked("receive") {
        recv($0, storage.baseAddress?.advanced(by: buffer.count), storage.count - buffer.count, 0)
      }
    }
    buffer.count += count ?? 0
    return count
  }

  /// Sends the bytes of `buffer` from `offset` on, and returns how many the kernel accepted. Returns 0 if the
  /// socket is full.
  package func send(_ buffer: Buffer, from offset: Int) throws(SystemError) -> Int {
    try buffer.withBytes { (bytes) throws(SystemError) in
      try unlessBlocked("send") {
        Glibc.send($0, bytes.baseAddress?.advanced(by: offset), bytes.count - offset, Int32(MSG_NOSIGNAL))
      }
    } ?? 0
  }

  /// Makes the socket accept no further writes while at least `bytes` bytes are queued and not yet sent.
  package func limitUnsent(to bytes: Int) {
    set(Int32(IPPROTO_TCP), TCP_NOTSENT_LOWAT, to: Int32(clamping: bytes))
  }

  /// Closes the sending direction, so that the other end reads the end of the stream.
  package func finishSending() { _ = descriptor.withNumber { shutdown($0, Int32(SHUT_WR)) } }

  /// Sends one datagram. Errors are ignored, because callers must tolerate lost datagrams anyway.
  package func send(datagram: [UInt8], to address: SocketAddress) {
    _ = descriptor.withNumber { number in
      address.withPointer(forIPv6: isIPv6) {
        sendto(number, datagram, datagram.count, Int32(MSG_NOSIGNAL), $0, $1)
      }
    }
  }

  /// Returns the next datagram, truncated to `limit` bytes, and its source. Returns nil if no datagram is
  /// waiting.
  package func receiveDatagram(limit: Int) -> (bytes: [UInt8], source: SocketAddress?)? {
    var bytes = [UInt8](repeating: 0, count: limit)
    let (count, source): (Int, SocketAddress?) = SocketAddress.filled { address, length in
      descriptor.withNumber { recvfrom($0, &bytes, limit, 0, address, length) }
    }
    guard count >= 0 else { return nil }
    bytes.removeLast(limit - count)
    return (bytes, source)
  }

  /// Runs a system call on the descriptor and returns its result, or nil if the call would block.
  private func unlessBlocked<Result: FixedWidthInteger & SignedInteger>(
    _ action: String, _ call: (Int32) -> Result
  ) throws(SystemError) -> Result? {
    do {
      return try systemCall(action) { descriptor.withNumber(call) }
    } catch {
      guard error.code == EAGAIN else { throw error }
      return nil
    }
  }

  /// Sets an integer socket option, and ignores any failure.
  func set(_ level: Int32, _ option: Int32, to value: Int32) {
    var value: Int32 = value
    _ = descriptor.withNumber { setsockopt($0, level, option, &value, socklen_t(MemoryLayout<Int32>.size)) }
  }
}
