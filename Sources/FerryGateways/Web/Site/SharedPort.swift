import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// Brings a site its connections, from a port that the sites of one home share.
///
/// Every site on the port holds the same listening sockets, so none depends on another. Whichever accepts a
/// connection looks at the link that it asks for, and passes the socket itself to the site which has that link.
final class SharedPort: Sendable {
  /// The first byte on a local socket.
  private enum Errand: UInt8 {
    /// A connection comes with it.
    case connection = 1
    /// Answered with this byte and a socket, for each listener.
    case listeners = 2
  }

  /// Enough of a request for its method and its link.
  private static let peekedBytes: Int = 64

  private let token: Secret
  private let server: HTTPServer
  /// Nil if the home cannot hold sockets. The site then has its port to itself.
  private let sockets: SiteSockets?
  private let stall: Duration
  private let listeners = Locked<[SharedSocket]>([])
  /// The address of each connection that has yet to say what it wants.
  private let undecided = Locked<[[UInt8]]>([])
  private let tasks = TaskQueue()

  init(for server: HTTPServer, token: Secret, among sockets: SiteSockets?, stall: Duration) {
    self.server = server
    self.token = token
    self.sockets = sockets
    self.stall = stall
  }

  /// Lets other sites pass connections to this one, and share its port.
  func openToOtherSites() async throws {
    guard let own = try await onBlockingThreads({ [self] in try sockets?.listen(for: token) }) else { return }
    tasks.add { [self] in
      while let neighbour = await Self.next(own.accept) { tasks.add { try? await self.answer(neighbour) } }
    }
  }

  /// Listens on `port`, together with the sites that already do. Returns the port, which for zero is a free one.
  func listen(on port: UInt16, interfaces: [String]) async throws -> UInt16 {
    // Under the lock, so that a neighbour which finds the port taken by this site also finds the listeners.
    func bind() throws {
      try listeners.withLock { $0 = try SharedSocket.listening(on: port, interfaces: interfaces) }
    }
    do {
      try bind()
    } catch let error as SystemError where error.isPortTaken {
      // If no neighbour has it, the last one may just have ended.
      if let shared = await borrowListeners(on: port) {
        listeners.withLock { $0 = shared }
      } else {
        try bind()
      }
    }
    let held: [SharedSocket] = listeners.withLock { $0 }
    for listener in held {
      tasks.add { [self] in
        while let connection = await Self.next(listener.accept) { admit(connection) }
      }
    }
    return held.first?.localPort ?? port
  }

  func close() async {
    await onBlockingThreads { [self] in sockets?.remove(token) }
    await tasks.stop()
    listeners.withLock { $0 = [] }
  }

  // MARK: Browsers

  private func admit(_ connection: SharedSocket) {
    guard let host = connection.peer?.ip else { return }
    let hasRoom: Bool = undecided.withLock { hosts in
      guard hosts.count < HTTPLimits.connections,
        hosts.count(where: { $0 == host }) < HTTPLimits.connectionsPerAddress
      else { return false }
      hosts.append(host)
      return true
    }
    guard hasRoom else { return }
    tasks.add { [self] in
      defer { undecided.withLock { hosts in _ = hosts.firstIndex(of: host).map { hosts.remove(at: $0) } } }
      _ = try? await within(stall) { try await self.route(connection) }
    }
  }

  /// A link that no site has is refused by this one.
  private func route(_ connection: SharedSocket) async throws {
    let line: [UInt8] = try await connection.peekLine(limit: Self.peekedBytes)
    let words: [ArraySlice<UInt8>] = line.split(whereSeparator: " /?".utf8.contains)
    let link = String(decoding: words.dropFirst().first ?? [], as: UTF8.self)
    guard !token.matches(link),
      let site = await onBlockingThreads({ [sockets] in sockets?.connect(toSiteFor: Secret(link)) }),
      (try? await site.write(Errand.connection.rawValue, passing: connection.descriptor)) != nil
    else { return server.adopt(connection) }
  }

  // MARK: Other sites

  private func answer(_ neighbour: LocalSocket) async throws {
    guard let (byte, passed) = try await within(stall, neighbour.readByte) ?? nil else { return }
    switch Errand(rawValue: byte) {
    case .connection:
      if let passed { server.adopt(SharedSocket(passed)) }
    case .listeners:
      for listener in listeners.withLock({ $0 }) {
        try await neighbour.write(byte, passing: listener.descriptor)
      }
    case nil:
      break
    }
  }

  private func borrowListeners(on port: UInt16) async -> [SharedSocket]? {
    for neighbour in await onBlockingThreads({ [self] in sockets?.connect(toNeighboursOf: token) ?? [] }) {
      let lent: [SharedSocket]? = try? await within(GatewayLimits.neighbourTime) {
        try await neighbour.write([Errand.listeners.rawValue])
        var lent: [SharedSocket] = []
        while let passed = try await neighbour.readByte()?.passed { lent.append(SharedSocket(passed)) }
        return lent
      }
      // A neighbour may have had to move to another port.
      if lent?.first?.localPort == port { return lent }
    }
    return nil
  }

  /// Nil once the task is cancelled. While there are no descriptors, the client stays in the queue.
  private static func next<Client>(_ accept: () async throws -> Client) async -> Client? {
    try? await retrying(under: RetryPolicy()) { _ in
      do { return try await accept() } catch { throw NearbyError(.interrupted, "\(error)") }
    }
  }
}
