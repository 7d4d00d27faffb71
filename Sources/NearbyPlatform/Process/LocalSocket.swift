import CNearbyLinux
import Glibc

/// A Unix stream socket between processes of one user. Waits end when their task is cancelled.
///
/// One task may read or accept while another writes.
package struct LocalSocket: Sendable {
  private static let flags: Int32 = Int32(SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue)
  private static let backlog: Int32 = 128
  private static let readSize: Int = 16 << 10
  private static let loop: Result<EventLoop, SystemError> = Result { () throws(SystemError) in try EventLoop()
  }

  private let descriptor: Descriptor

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
      let number: Int32 = try await whenReady(.readable, "accept a connection") {
        ferry_accept4($0, nil, nil, Self.flags)
      }
      let client: LocalSocket = LocalSocket(owning: number)
      var peer: ferry_peer_credentials = ferry_peer_credentials()
      var length: socklen_t = socklen_t(MemoryLayout.size(ofValue: peer))
      let isKnown: Bool = getsockopt(number, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0
      if isKnown && (peer.user == geteuid() || peer.user == 0) { return client }
    }
  }

  /// The next bytes; none once the other side has closed.
  package func read() async throws -> [UInt8] {
    var bytes: [UInt8] = Array(repeating: 0, count: Self.readSize)
    let count: Int = try await whenReady(.readable, "read from a socket") {
      recv($0, &bytes, Self.readSize, 0)
    }
    return Array(bytes[..<count])
  }

  package func write(_ bytes: [UInt8]) async throws {
    var rest: ArraySlice<UInt8> = bytes[...]
    while !rest.isEmpty {
      let count: Int = try await whenReady(.writable, "write to a socket") { number in
        rest.withUnsafeBytes { send(number, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL)) }
      }
      rest.removeFirst(count)
    }
  }

  private func whenReady<Result: FixedWidthInteger & SignedInteger>(
    _ readiness: EventLoop.Readiness, _ action: String, _ call: (Int32) -> Result
  ) async throws -> Result {
    while true {
      try Task.checkCancellation()
      do {
        return try systemCall(action) { descriptor.withNumber(call) }
      } catch {
        guard error.code == EAGAIN else { throw error }
      }
      try await wait(until: readiness)
    }
  }

  private func wait(until readiness: EventLoop.Readiness) async throws {
    let loop: EventLoop = try Self.loop.get()
    // epoll takes each descriptor once, and the reader may be waiting on this one.
    let copy: Descriptor = Descriptor(
      owning: try systemCall("wait for a socket") { descriptor.withNumber { fcntl($0, F_DUPFD_CLOEXEC, 3) } })
    let (signal, continuation): (AsyncStream<Void>, AsyncStream<Void>.Continuation) = AsyncStream.makeStream()
    var token: EventLoop.Token?
    try loop.locked {
      token = try loop.watch(copy, for: readiness) { _ in
        loop.unwatch(token)
        continuation.finish()
      }
    }
    for await _ in signal {}
    loop.locked { loop.unwatch(token) }
  }
}

extension SystemError {
  /// Nothing listens there any more.
  package var isConnectionRefused: Bool { code == ECONNREFUSED }
}
