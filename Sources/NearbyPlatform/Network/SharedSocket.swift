import CNearbyLinux
import Glibc

/// A TCP listener or connection that may be passed to another process or to a C library, so nothing is read
/// from it here. Waits end when their task is cancelled.
package struct SharedSocket: Sendable {
  package let descriptor: Descriptor

  package init(_ descriptor: Descriptor) { self.descriptor = descriptor }

  /// A listener for each interface, or one for all if none is named. Port zero picks a free one.
  package static func listening(on port: UInt16, interfaces: [String]) throws(SystemError) -> [SharedSocket] {
    var sockets: [Socket] = []
    for device in interfaces.isEmpty ? [nil] : Set(interfaces).map(Optional.some) {
      sockets.append(try Socket.bound(.stream, port: sockets.first?.localPort ?? port, device: device))
    }
    return sockets.map { SharedSocket($0.descriptor) }
  }

  package var localPort: UInt16 { address(by: getsockname)?.port ?? 0 }
  /// Nil once the connection is broken.
  package var peer: SocketAddress? { address(by: getpeername) }

  package func accept() async throws -> SharedSocket {
    let number: Int32 = try await descriptor.whenReady(.readable, "accept a connection") {
      ferry_accept4($0, nil, nil, Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue))
    }
    return SharedSocket(Descriptor(owning: number))
  }

  /// The first line, or its first `limit` bytes, or all that will ever come. It stays to be read.
  package func peekLine(limit: Int) async throws -> [UInt8] {
    defer { wake(at: 1) }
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
      wake(at: seen + 1)
      try await descriptor.wait(until: .readable)
    }
  }

  /// The socket counts as readable only with this many bytes, or at the end of the stream.
  private func wake(at count: Int) {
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
    SocketAddress.filled { address, length in descriptor.withNumber { call($0, address, length) } }.1
  }
}
