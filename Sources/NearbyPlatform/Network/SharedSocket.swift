import CNearbyLinux
import Glibc

/// A TCP listener or connection that may be passed to another process or to a C library. `HTTPServer` and the
/// commands that share the page's port use it.
///
/// No method consumes received bytes, so the next owner reads the stream from its start. A wait ends when its
/// task is cancelled.
package struct SharedSocket: Sendable {
  package let descriptor: Descriptor

  package init(_ descriptor: Descriptor) { self.descriptor = descriptor }

  /// Creates a listener on the interface named `device`, or on all interfaces if it is nil. Port 0 picks a free
  /// port.
  package init(listeningOn port: UInt16, device: String?) throws(SystemError) {
    descriptor = try Socket.bound(.stream, port: port, device: device).descriptor
  }

  /// The index of the only interface that the socket uses, or 0 if it uses all.
  package var interfaceIndex: UInt32 {
    var index: UInt32 = 0
    var length = socklen_t(MemoryLayout<UInt32>.size)
    _ = descriptor.withNumber { getsockopt($0, SOL_SOCKET, SO_BINDTOIFINDEX, &index, &length) }
    return index
  }

  package var localPort: UInt16 { address(by: getsockname)?.port ?? 0 }
  /// The address of the connection's other end, or nil once the connection is broken.
  package var peer: SocketAddress? { address(by: getpeername) }

  package func accept() async throws -> SharedSocket {
    let number: Int32 = try await descriptor.whenReady(.readable, "accept a connection") {
      ferry_accept4($0, nil, nil, Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue))
    }
    return SharedSocket(Descriptor(owning: number))
  }

  /// Returns the received bytes without consuming them. Waits until they contain a line break, `limit` bytes
  /// have arrived, or the stream has ended.
  package func peekLine(limit: Int) async throws -> [UInt8] {
    defer { setLowWaterMark(to: 1) }
    var bytes: [UInt8] = Array(repeating: 0, count: limit)
    var seen: Int = 0
    while true {
      let count: Int = try await descriptor.whenReady(.readable, "read from a socket") {
        recv($0, &bytes, limit, Int32(MSG_PEEK))
      }
      if count == seen || count == limit || bytes.contains(UInt8(ascii: "\n")) {
        return Array(bytes[..<count])
      }
      seen = count
      // Peeked bytes keep the socket readable, so the wait must require at least one more byte.
      setLowWaterMark(to: seen + 1)
      try await descriptor.wait(until: .readable)
    }
  }

  /// Makes the socket count as readable only when `count` bytes are waiting or the stream has ended.
  private func setLowWaterMark(to count: Int) {
    var value = Int32(clamping: count)
    _ = descriptor.withNumber {
      setsockopt($0, SOL_SOCKET, SO_RCVLOWAT, &value, socklen_t(MemoryLayout<Int32>.size))
    }
  }

  private func address(
    by call: (Int32, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>?) -> Int32
  )
    -> SocketAddress?
  {
    let (_, address) = SocketAddress.filled { address, length in
      descriptor.withNumber { call($0, address, length) }
    }
    return address
  }
}
