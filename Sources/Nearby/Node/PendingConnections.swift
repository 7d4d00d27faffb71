import NearbyPlatform
import NearbyWire

/// The incoming connections that have not yet joined a session, with limits on their number.
///
/// At a limit, the oldest connection is closed and never the newest. A real peer needs its place for only a
/// few milliseconds, so it gets through however many connections others hold open. The node uses this class
/// under the loop's lock.
final class PendingConnections {
  private unowned let core: NodeCore
  /// The request of each pending connection, oldest first.
  private var requests: [IncomingRequest] = []

  init(core: NodeCore) { self.core = core }

  /// Takes a stream that another node has opened, and starts the TLS handshake as the server.
  func adopt(_ stream: ConnectedStream) {
    if requests.count(where: { !$0.isWaiting }) >= NearbyLimits.strangers { _ = evictStranger() }
    guard let connection = try? Connection(adopting: stream, isDialer: false, core: core) else { return }
    requests.append(IncomingRequest(connection: connection, core: core))
  }

  /// Closes the oldest connection that has made no request, preferring one that has sent no bytes. Returns
  /// false if there is no such connection.
  func evictStranger() -> Bool {
    // The newest connections do not count as silent, since their first bytes may not have been read yet.
    let silent: IncomingRequest? = requests.dropLast(NearbyLimits.batch * 2).first {
      !$0.connection.hasSpoken
    }
    guard let victim = silent ?? requests.first(where: { !$0.isWaiting }) else { return false }
    victim.connection.fail(NearbyError(.limitExceeded, "too many connections are waiting."))
    return true
  }

  /// Returns whether `id` may have one more request waiting. If too many requests wait in total, it refuses
  /// the oldest request of the key that has the most.
  func makeRoom(for id: PeerID) -> Bool {
    let waiting: [IncomingRequest] = requests.filter(\.isWaiting)
    let byKey: [PeerID?: [IncomingRequest]] = Dictionary(grouping: waiting, by: \.connection.peerID)
    let held: Int = (byKey[id]?.count ?? 0) + core.memberships.count { $0.peer.id == id }
    guard held < NearbyLimits.connectionsPerKey || core.configuration.trust.pins(id) else { return false }
    guard waiting.count >= NearbyLimits.pendingRequests else { return true }
    let most: Int? = byKey.values.map(\.count).max()
    waiting.first { byKey[$0.connection.peerID]?.count == most }?.close(Goodbye(.busy))
    return true
  }

  func closeAll(_ goodbye: Goodbye, where matches: (IncomingRequest) -> Bool) {
    for request in requests where matches(request) { request.close(goodbye) }
  }

  /// Stops tracking a connection that has closed or joined a session.
  func forget(_ connection: Connection) { requests.removeAll { $0.connection === connection } }
}
