import FerryHome
import NearbyPlatform
import NearbyPlatformHTTP

/// Accepts connections for one `WebSite`, on a TCP port that all sites of a home share across processes. The
/// other sites of the home are this site's neighbours.
///
/// Every site on the port holds the same listening sockets, so any of them may end first. The site that
/// accepts a connection peeks at the URL token in the request, and passes the socket to the site that has
/// that token.
final class SharedPort: Sendable {
  /// The first byte that one site sends to another over a local socket.
  private enum NeighbourRequest: UInt8 {
    /// The sender passes a browser's connection along with this byte.
    case connection = 1
    /// The sender asks for the listening sockets. The reply is this byte once for each socket, with the
    /// socket attached.
    case listeners = 2
  }

  /// The number of bytes to peek at in a request, which is enough for its method and its URL token.
  private static let peekedBytes: Int = 64

  private let token: Secret
  private let server: HTTPServer
  /// The local sockets through which sites reach each other. It is nil if the home's folder cannot hold
  /// sockets, and the port is then not shared.
  private let sockets: SiteSockets?
  private let stall: Duration
  /// The listeners, or nil for a site that has no port.
  private let listeners = Locked<PortListeners?>(nil)
  /// The client IP address of each accepted connection whose request line has not been routed yet.
  private let unroutedHosts = Locked<[[UInt8]]>([])
  private let tasks = TaskQueue()

  init(for server: HTTPServer, token: Secret, among sockets: SiteSockets?, stall: Duration) {
    self.server = server
    self.token = token
    self.sockets = sockets
    self.stall = stall
  }

  /// Starts listening on this site's local socket, so that other sites can pass it connections and ask for
  /// its listening sockets.
  func openToOtherSites() async throws {
    guard let own = try await onBlockingThreads({ [self] in try sockets?.listen(for: token) }) else { return }
    tasks.add { [self] in
      while let neighbour = await nextClient(from: own.accept) {
        tasks.add { try? await self.answer(neighbour) }
      }
    }
  }

  /// Listens on `port`, together with any sites that already do, and returns the port's number. Port zero
  /// selects a free port.
  func listen(on port: UInt16, interfaces: [String]) async throws -> UInt16 {
    let own = PortListeners(
      interfaces: interfaces, borrowingFrom: { [self] in await borrowListeners(on: $0) },
      admit: { [self] in admit($0) })
    listeners.withLock { $0 = own }
    return try await own.open(on: port)
  }

  /// Listens on the named interfaces that have appeared since the last call.
  func followInterfaces() async throws { try await listeners.withLock { $0 }?.update() }

  func close() async {
    await onBlockingThreads { [self] in sockets?.remove(token) }
    await listeners.withLock { exchange(&$0, with: nil) }?.close()
    await tasks.stop()
  }

  // MARK: Browsers

  /// Starts routing a new connection. The connection is closed instead if too many are waiting to be routed.
  private func admit(_ connection: SharedSocket) {
    guard let host = connection.peer?.ip else { return }
    let hasRoom: Bool = unroutedHosts.withLock { hosts in
      guard hosts.count < HTTPLimits.connections,
        hosts.count(where: { $0 == host }) < HTTPLimits.connectionsPerAddress
      else { return false }
      hosts.append(host)
      return true
    }
    guard hasRoom else { return }
    tasks.add { [self] in
      defer {
        unroutedHosts.withLock { hosts in
          if let index = hosts.firstIndex(of: host) { hosts.remove(at: index) }
        }
      }
      _ = try? await within(stall) { try await self.route(connection) }
    }
  }

  /// Passes a connection to the site whose token its request names. If no other site has that token, this
  /// site's server takes the connection, and refuses the request unless the token is its own.
  private func route(_ connection: SharedSocket) async throws {
    let line: [UInt8] = try await connection.peekLine(limit: Self.peekedBytes)
    let words: [ArraySlice<UInt8>] = line.split(whereSeparator: " /?".utf8.contains)
    let requestedToken = String(decoding: words.dropFirst().first ?? [], as: UTF8.self)
    guard !token.matches(requestedToken),
      let site = await onBlockingThreads({ [sockets] in sockets?.connect(toSiteFor: Secret(requestedToken)) }
      ),
      (try? await site.write(NeighbourRequest.connection.rawValue, passing: connection.descriptor)) != nil
    else {
      server.adopt(connection)
      return
    }
  }

  // MARK: Other sites

  private func answer(_ neighbour: LocalSocket) async throws {
    guard let (byte, passed) = try await within(stall, neighbour.readByte) ?? nil else { return }
    switch NeighbourRequest(rawValue: byte) {
    case .connection:
      if let passed { server.adopt(SharedSocket(passed)) }
    case .listeners:
      for listener in listeners.withLock({ $0 })?.sockets ?? [] {
        try await neighbour.write(byte, passing: listener.descriptor)
      }
    case nil:
      break
    }
  }

  /// Returns the neighbours' listening sockets for `port`.
  private func borrowListeners(on port: UInt16) async -> [SharedSocket] {
    var all: [SharedSocket] = []
    for neighbour in await onBlockingThreads({ [self] in sockets?.connect(toNeighboursOf: token) ?? [] }) {
      let borrowed: [SharedSocket]? = try? await within(GatewayLimits.neighbourTime) {
        try await neighbour.write([NeighbourRequest.listeners.rawValue])
        var borrowed: [SharedSocket] = []
        while let passed = try await neighbour.readByte()?.passed { borrowed.append(SharedSocket(passed)) }
        return borrowed
      }
      // A neighbour may be listening on a free port instead, because the configured port was taken.
      all += (borrowed ?? []).filter { $0.localPort == port }
    }
    return all
  }
}
