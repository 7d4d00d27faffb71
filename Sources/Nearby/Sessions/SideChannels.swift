import NearbyPlatform
import NearbyWire

/// Channels that have a connection each, beside a session's own. They outlive its links, and end when it is closed.
///
/// No application is asked about them. Each is a hidden session's, and gets in by a key and an ID that was admitted.
package final class SideChannels: Sendable {
  /// Who may join a hidden session.
  struct Entrance {
    let key: UInt64
    var guests: Set<PeerID> = []
  }

  package let key: UInt64 = .random(in: 1 ... .max)
  private let core: SessionCore

  /// Needs the loop's lock.
  init(beside parent: SessionCore) {
    core = parent.makeSide()
    core.entrance = Entrance(key: key)
  }

  var node: NodeCore { core.node }

  /// Where this node listens, if it does.
  package var endpoints: [Endpoint] {
    node.loop.locked { node.ports.listening }.map(node.interfaces.endpoints) ?? []
  }

  package func admit(_ id: PeerID) { node.loop.locked { _ = core.entrance?.guests.insert(id) } }

  /// Refuses the peer's further connections. One that it has stays.
  package func stopAdmitting(_ id: PeerID) { node.loop.locked { _ = core.entrance?.guests.remove(id) } }

  /// The next channel that an admitted peer has opened. Nil once these are closed or the task is cancelled.
  package func next() async -> (Peer, any RecordChannel)? {
    await core.incomingResourceChannels.next().map { ($0.peer, $0.records) }
  }

  /// Connects to the peer that gave out `key`, through `interface` if one is named.
  package func open(to id: PeerID, at endpoints: [Endpoint], key: UInt64, through interface: String? = nil)
    async throws -> (Peer, any RecordChannel)
  {
    let session: SessionCore = node.loop.locked { core.makeSide() }
    let plan = OutgoingRequest.Plan(
      purpose: .join(key: key), addresses: endpoints.compactMap(SocketAddress.init).map(Address.init),
      expecting: id, interface: interface)
    do {
      let peer: Peer = try await session.request(plan, until: .after(NearbyLimits.sideDialTime))
      return (peer, try await session.open(.resource, to: peer))
    } catch {
      node.loop.locked { session.close() }
      throw error
    }
  }

  /// Ends every connection, after what is queued on it.
  package func close() { node.loop.locked { core.close() } }
}
