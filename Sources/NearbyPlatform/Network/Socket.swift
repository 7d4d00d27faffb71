import CNearbyLinux
import Glibc

/// A non-blocking TCP or UDP socket. Writing to a broken one never raises SIGPIPE.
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

  init(_ kind: Kind, isIPv6: Bool, device: String?) throws(SystemError) {
    let type = Int32((kind == .stream ? SOCK_STREAM : SOCK_DGRAM).rawValue) | Self.flags
    let number: Int32 = try systemCall("make a socket") { socket(isIPv6 ? AF_INET6 : AF_INET, type, 0) }
    self.init(descriptor: Descriptor(owning: number), isIPv6: isIPv6)
    if let device {
      try systemCall("use interface \(printable(device))") {
        setsockopt(number, SOL_SOCKET, SO_BINDTODEVICE, device, socklen_t(device.utf8.count))
      }
    }
    // Accepted sockets inherit this from their listener.
    if kind == .stream { set(Int32(IPPROTO_TCP), TCP_NODELAY, to: 1) }
  }

  /// A socket on `port` of every IPv4 and IPv6 address, or of those on `device`. A stream socket listens.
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

  /// Starts to connect. The socket becomes writable when that has succeeded or failed; see `checkConnected`.
  package static func connecting(to address: SocketAddress, device: String?) throws(SystemError) -> Socket {
    let socket = try Socket(.stream, isIPv6: address.isIPv6, device: device)
    let code: Int32 = socket.descriptor.withNumber { number in
      address.withPointer(forIPv6: address.isIPv6) { connect(number, $0, $1) == 0 ? 0 : errno }
    }
    guard [0, EINPROGRESS, EINTR].contains(code) else { throw SystemError(code, "connect") }
    return socket
  }

  /// The two ends of a stream that no network carries.
  package static func pair() throws(SystemError) -> (Socket, Socket) {
    var numbers: [Int32] = [-1, -1]
    try systemCall("make a socket") { socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue) | flags, 0, &numbers) }
    let ends: [Socket] = numbers.map { Socket(descriptor: Descriptor(owning: $0), isIPv6: false) }
    return (ends[0], ends[1])
  }

  package func checkConnected() throws(SystemError) {
    var code: Int32 = 0
    var length: socklen_t = socklen_t(MemoryLayout<Int32>.size)
    try systemCall("connect") {
      descriptor.withNumber { getsockopt($0, SOL_SOCKET, SO_ERROR, &code, &length) }
    }
    if code != 0 { throw SystemError(code, "connect") }
  }

  package var localAddress: SocketAddress? {
    SocketAddress.filled { address, length in descriptor.withNumber { getsockname($0, address, length) } }.1
  }

  package var localPort: UInt16 { localAddress?.port ?? 0 }

  /// The next waiting connection, if there is one.
  package func accept() throws(SystemError) -> (Socket, SocketAddress)? {
    let (number, address): (Int32?, SocketAddress?) = try SocketAddress.filled {
      (address, length) throws(SystemError) in
      try unlessBlocked("accept a connection") { ferry_accept4($0, address, length, Self.flags) }
    }
    guard let number else { return nil }
    let socket = Socket(descriptor: Descriptor(owning: number), isIPv6: isIPv6)
    return address.map { (socket, $0) }
  }

  /// Appends what has arrived to `buffer`. Returns nil if nothing has, and 0 at the end of the stream.
  package func receive(into buffer: Buffer) throws(SystemError) -> Int? {
    let count: Int? = try buffer.withStorage { (storage) throws(SystemError) in
      try unlessBlocked("receive") {
        recv($0, storage.baseAddress?.advanced(by: buffer.count), storage.count - buffer.count, 0)
      }
    }
    buffer.count += count ?? 0
    return count
  }

  /// Sends the bytes of `buffer` from `offset` on, and returns how many the kernel took.
  package func send(_ buffer: Buffer, from offset: Int) throws(SystemError) -> Int {
    try buffer.withBytes { (bytes) throws(SystemError) in
      try unlessBlocked("send") {
        Glibc.send($0, bytes.baseAddress?.advanced(by: offset), bytes.count - offset, Int32(MSG_NOSIGNAL))
      }
    } ?? 0
  }

  /// The socket takes no more while this many bytes have yet to leave.
  package func limitUnsent(to bytes: Int) {
    set(Int32(IPPROTO_TCP), TCP_NOTSENT_LOWAT, to: Int32(clamping: bytes))
  }

  package func finishSending() { _ = descriptor.withNumber { shutdown($0, Int32(SHUT_WR)) } }

  /// Sends one datagram, or silently drops it, as the network might.
  package func send(datagram: [UInt8], to address: SocketAddress) {
    _ = descriptor.withNumber { number in
      address.withPointer(forIPv6: isIPv6) {
        sendto(number, datagram, datagram.count, Int32(MSG_NOSIGNAL), $0, $1)
      }
    }
  }

  /// The next waiting datagram, cut to `limit` bytes, and its source.
  package func receiveDatagram(limit: Int) -> (bytes: [UInt8], source: SocketAddress?)? {
    var bytes = [UInt8](repeating: 0, count: limit)
    let (count, source): (Int, SocketAddress?) = SocketAddress.filled { address, length in
      descriptor.withNumber { recvfrom($0, &bytes, limit, 0, address, length) }
    }
    guard count >= 0 else { return nil }
    bytes.removeLast(limit - count)
    return (bytes, source)
  }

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

  func set(_ level: Int32, _ option: Int32, to value: Int32) {
    var value: Int32 = value
    _ = descriptor.withNumber { setsockopt($0, level, option, &value, socklen_t(MemoryLayout<Int32>.size)) }
  }
}

extension SystemError {
  package static var connectionRefused: SystemError { SystemError(ECONNREFUSED, "connect") }

  package var isPortTaken: Bool { code == EADDRINUSE }
  package var isOutOfDescriptors: Bool { [EMFILE, ENFILE, ENOBUFS, ENOMEM].contains(code) }
}
