import CNearbyLinux
import Glibc

/// A Unix stream socket between processes of one user. Waits end when their task is cancelled.
///
/// One task may read or accept while another writes.
package struct LocalSocket: Sendable {
  private static let flags = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
  private static let backlog: Int32 = 128
  private static let readSize: Int = 16 << 10

  package let descriptor: Descriptor

  private init(owning number: Int32) { descriptor = Descriptor(owning: number) }

  /// Listens at `name`, which only ever appears with a listener behind it and with mode 0600.
  package init(listeningAt name: [UInt8], in folder: Directory) throws(SystemError) {
    let draft: [UInt8] = name + ".new".utf8
    let action: String = "listen at \"\(folder.path.appending(name))\""
    try self.init(at: draft, in: folder, action: action, bind)
    try systemCall(action) { descriptor.withNumber { listen($0, Self.backlog) } }
    try folder.setPermissions(0o600, of: draft)
    try folder.rename(draft, to: name, in: folder, replacing: true)
  }

  package init(connectingTo name: [UInt8], in folder: Directory) throws(SystemError) {
    try self.init(at: name, in: folder, action: "connect to \"\(folder.path.appending(name))\"", connect)
  }

  private init(
    at name: [UInt8], in folder: Directory, action: String,
    _ call: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32
  ) throws(SystemError) {
    let number: Int32 = try systemCall(action) {
      socket(AF_UNIX, Int32(SOCK_STREAM.rawValue) | Self.flags, 0)
    }
    self.init(owning: number)
    var address: sockaddr_un = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    let room: Int = MemoryLayout.size(ofValue: address.sun_path)
    // An address holds about a hundred bytes. A longer path is reached through the open folder.
    var path: [UInt8] = folder.path.appending(name).bytes
    if path.count >= room { path = folder.descriptor.withNumber { "/proc/self/fd/\($0)/".utf8 + name } }
    guard path.count < room else { throw SystemError(ENAMETOOLONG, action) }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path) }
    try systemCall(action) {
      withUnsafeBytes(of: address) { bytes in
        folder.descriptor.withNumber { _ in
          call(number, bytes.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t(bytes.count))
        }
      }
    }
  }

  /// The next connection from this user or from root. Others are closed.
  package func accept() async throws -> LocalSocket {
    while true {
      let number: Int32 = try await descriptor.whenReady(.readable, "accept a connection") {
        ferry_accept4($0, nil, nil, Self.flags)
      }
      let client = LocalSocket(owning: number)
      var peer: ferry_peer_credentials = ferry_peer_credentials()
      var length: socklen_t = socklen_t(MemoryLayout.size(ofValue: peer))
      let isKnown: Bool = getsockopt(number, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0
      if isKnown && (peer.user == geteuid() || peer.user == 0) { return client }
    }
  }

  /// The next bytes; none once the other side has closed.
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

  /// Sends one byte, and with it a copy of a descriptor.
  package func write(_ byte: UInt8, passing passed: Descriptor) async throws {
    _ = try await descriptor.whenReady(.writable, "pass a descriptor on") { number in
      passed.withNumber {
        var parcel = PassedDescriptor(byte: byte, number: $0)
        return parcel.withMessage { sendmsg(number, $0, Int32(MSG_NOSIGNAL)) }
      }
    }
  }

  /// The next byte, and the descriptor that was passed with it, if any. Nil once the other side has closed.
  package func readByte() async throws -> (byte: UInt8, passed: Descriptor?)? {
    var parcel = PassedDescriptor(byte: 0, number: -1)
    let count: Int = try await descriptor.whenReady(.readable, "read from a socket") { number in
      parcel.withMessage { recvmsg(number, $0, Int32(MSG_CMSG_CLOEXEC)) }
    }
    guard count > 0 else { return nil }
    return (parcel.byte, parcel.number < 0 ? nil : Descriptor(owning: parcel.number))
  }
}

/// A message of one byte and one descriptor, laid out as the `CMSG` macros would, which Swift cannot call.
private struct PassedDescriptor {
  var byte: UInt8
  var number: Int32

  mutating func withMessage(_ call: (UnsafeMutablePointer<msghdr>) -> Int) -> Int {
    let length: Int = MemoryLayout<cmsghdr>.size + MemoryLayout<Int32>.size
    var control: (header: cmsghdr, number: Int32) = (
      cmsghdr(), number
    )
    control.header.cmsg_len = length
    control.header.cmsg_level = SOL_SOCKET
    control.header.cmsg_type = Int32(SCM_RIGHTS)
    defer { number = control.number }
    return withUnsafeMutablePointer(to: &byte) { byte in
      var content: iovec = iovec(iov_base: byte, iov_len: 1)
      return withUnsafeMutablePointer(to: &content) { content in
        withUnsafeMutablePointer(to: &control) { control in
          var message: msghdr = msghdr(
            msg_name: nil, msg_namelen: 0, msg_iov: content, msg_iovlen: 1, msg_control: control,
            msg_controllen: length, msg_flags: 0)
          return call(&message)
        }
      }
    }
  }
}

extension SystemError {
  /// Nothing listens there any more.
  package var isConnectionRefused: Bool { code == ECONNREFUSED }
}
