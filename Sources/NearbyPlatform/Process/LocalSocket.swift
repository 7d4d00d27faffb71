import CNearbyLinux
import Glibc

/// A Unix stream socket between processes of one user. It carries the control protocol, and passes the page's
/// connections between commands.
///
/// One task may read or accept while another task writes. A wait ends when its task is cancelled.
package struct LocalSocket: Sendable {
  private static let flags = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
  private static let backlog: Int32 = 128
  private static let readSize: Int = 16 << 10

  package let descriptor: Descriptor

  private init(owning number: Int32) { descriptor = Descriptor(owning: number) }

  /// Listens at `name` in `folder`. The socket is set up under a temporary name and then renamed, so `name`
  /// appears only once the socket is listening and has mode 0600.
  package init(listeningAt name: [UInt8], in folder: Directory) throws(SystemError) {
    let temporaryName: [UInt8] = name + ".new".utf8
    let action: String = "listen at \"\(folder.path.appending(name))\""
    try self.init(at: temporaryName, in: folder, action: action, bind)
    try systemCall(action) { descriptor.withNumber { listen($0, Self.backlog) } }
    try folder.setPermissions(0o600, of: temporaryName)
    try folder.rename(temporaryName, to: name, in: folder, replacing: true)
  }

  package init(connectingTo name: [UInt8], in folder: Directory) throws(SystemError) {
    try self.init(at: name, in: folder, action: "connect to \"\(folder.path.appending(name))\"", connect)
  }

  /// Creates a socket, and runs `call`, which is `bind` or `connect`, with the address of `name` in `folder`.
  private init(
    at name: [UInt8], in folder: Directory, action: String,
    _ call: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32
  ) throws(SystemError) {
    let number: Int32 = try systemCall(action) {
      socket(AF_UNIX, Int32(SOCK_STREAM.rawValue) | Self.flags, 0)
    }
    self.init(owning: number)
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    let pathCapacity: Int = MemoryLayout.size(ofValue: address.sun_path)
    // A socket address holds a path of only about a hundred bytes. A longer path is replaced by a short one
    // through the folder's descriptor.
    var path: [UInt8] = folder.path.appending(name).bytes
    if path.count >= pathCapacity {
      path = folder.descriptor.withNumber { "/proc/self/fd/\($0)/".utf8 + name }
    }
    guard path.count < pathCapacity else { throw SystemError(ENAMETOOLONG, action) }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path) }
    try systemCall(action) {
      withUnsafeBytes(of: address) { bytes in
        folder.descriptor.withNumber { _ in
          call(number, bytes.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t(bytes.count))
        }
      }
    }
  }

  /// Returns the next connection from this user or from root. Connections from other users are closed.
  package func accept() async throws -> LocalSocket {
    while true {
      let number: Int32 = try await descriptor.whenReady(.readable, "accept a connection") {
        ferry_accept4($0, nil, nil, Self.flags)
      }
      let client = LocalSocket(owning: number)
      var peer = ferry_peer_credentials()
      var length = socklen_t(MemoryLayout.size(ofValue: peer))
      let isKnown: Bool = getsockopt(number, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0
      if isKnown && (peer.user == geteuid() || peer.user == 0) { return client }
    }
  }

  /// Waits for the next bytes and returns them. Returns an empty array once the other end has closed.
  package func read() async throws -> [UInt8] {
    var bytes: [UInt8] = Array(repeating: 0, count: Self.readSize)
    let count: Int = try await descriptor.whenReady(.readable, "read from a socket") {
      recv($0, &bytes, Self.readSize, 0)
    }
    return Array(bytes[..<count])
  }

  package func write(_ bytes: [UInt8]) async throws {
    var rest: ArraySlice<UInt8> = bytes[...]
    while !rest.isEmpty {
      let count: Int = try await descriptor.whenReady(.writable, "write to a socket") { number in
        rest.withUnsafeBytes { send(number, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL)) }
      }
      rest.removeFirst(count)
    }
  }

  /// Sends one byte together with a duplicate of the descriptor `passed`.
  package func write(_ byte: UInt8, passing passed: Descriptor) async throws {
    _ = try await descriptor.whenReady(.writable, "pass a descriptor on") { number in
      passed.withNumber {
        var message = PassedDescriptor(byte: byte, number: $0)
        return message.withMessage { sendmsg(number, $0, Int32(MSG_NOSIGNAL)) }
      }
    }
  }

  /// Returns the next byte and any descriptor that was passed with it. Returns nil once the other end has
  /// closed.
  package func readByte() async throws -> (byte: UInt8, passed: Descriptor?)? {
    var message = PassedDescriptor(byte: 0, number: -1)
    let count: Int = try await descriptor.whenReady(.readable, "read from a socket") { number in
      message.withMessage { recvmsg(number, $0, Int32(MSG_CMSG_CLOEXEC)) }
    }
    guard count > 0 else { return nil }
    return (message.byte, message.number < 0 ? nil : Descriptor(owning: message.number))
  }
}

/// A socket message of one byte and one descriptor. It reproduces the layout of the `CMSG` macros, which
/// Swift cannot call.
private struct PassedDescriptor {
  var byte: UInt8
  var number: Int32

  /// Calls `call` with the message as a `msghdr`, and afterwards holds the byte and descriptor that were
  /// received.
  mutating func withMessage(_ call: (UnsafeMutablePointer<msghdr>) -> Int) -> Int {
    let length: Int = MemoryLayout<cmsghdr>.size + MemoryLayout<Int32>.size
    var control: (header: cmsghdr, number: Int32) = (cmsghdr(), number)
    control.header.cmsg_len = length
    control.header.cmsg_level = SOL_SOCKET
    control.header.cmsg_type = Int32(SCM_RIGHTS)
    defer { number = control.number }
    return withUnsafeMutablePointer(to: &byte) { byte in
      var content = iovec(iov_base: byte, iov_len: 1)
      return withUnsafeMutablePointer(to: &content) { content in
        withUnsafeMutablePointer(to: &control) { control in
          var message = msghdr(
            msg_name: nil, msg_namelen: 0, msg_iov: content, msg_iovlen: 1, msg_control: control,
            msg_controllen: length, msg_flags: 0)
          return call(&message)
        }
      }
    }
  }
}
