import NearbyPlatform
import NearbyWire

/// Bounds the incoming connections that are not yet part of a session.
///
/// When it is full the oldest go, never the newest. A real peer needs its place for a few milliseconds, so it
/// gets through however many connections others hold open.
final class PendingConnections {
  private unowned let core: NodeCore
  /// Oldest first.
  private var visitors: [IncomingRequest] = []

  init(core: NodeCore) { self.core = core }

  /// Takes a stream that another node has opened, and starts the handshake as its listener.
  func adopt(_ stream: ConnectedStream) {
    if visitors.count(where: { !$0.isWaiting }) >= NearbyLimits.strangers { _ = evictStranger() }
    guard let connection = try? Connection(adopting: stream, isDialer: false, core: core) else { return }
    visitors.append(IncomingRequest(connection: connection, core: core))
  }

  /// Drops the oldest connection that has made no request, preferring one that has sent nothing at all.
  func evictStranger() -> Bool {
    // The newest are spared that preference: their first bytes may simply not have been read yet.
    let silent: IncomingRequest? = visitors.dropLast(NearbyLimits.batch * 2).first {
      !$0.connection.hasSpoken
    }
    guard let victim = silent ?? visitors.first(where: { !$0.isWaiting }) else { return false }
    victim.connection.abort(NearbyError(.limitExceeded, "too many connections are waiting."))
    return true
  }

  /// Whether `id` may have one more request waiting. Makes room for it if need be.
  func makeRoom(for id: PeerID) -> Bool {
    let waiting: [IncomingRequest] = visitors.filter(\.isWaiting)
    let byKey: [PeerID?: [IncomingRequest]] = Dictionary(grouping: waiting, by: \.connection.peerID)
    let held: Int = (byKey[id]?.count ?? 0) + core.memberships.count { $0.peer.id == id }
    guard held < NearbyLimits.connectionsPerKey || core.configuration.trust.pins(id) else { return false }
    guard waiting.count >= NearbyLimits.pendingRequests else { return true }
    let most: Int? = byKey.values.map(\.count).max()
    waiting.first { byKey[$0.connection.peerID]?.count == most }?.dismiss(Goodbye(.busy))
    return true
  }

  func dismissAll(_ goodbye: Goodbye, where matches: (IncomingRequest) -> Bool) {
    for visitor in visitors where matches(visitor) { visitor.dismiss(goodbye) }
  }

  /// The connection closed, or joined a session.
  func forget(_ connection: Connection) { visitors.removeAll { $0.connection === connection } }
}
