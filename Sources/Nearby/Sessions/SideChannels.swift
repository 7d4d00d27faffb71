import NearbyPlatform
import NearbyWire

/// Opens and accepts resource channels that each have a connection of their own, for further links and for
/// relaying between fellows.
///
/// Each channel belongs to a hidden session, so the application sees no invitation. A peer needs both `key`
/// and an admitted ID to connect. The channels outlast the parent session's connections, and end when that
/// session is closed.
package final class SideChannels: Sendable {
  /// The join key of a hidden session, and the IDs that may use it.
  struct AccessList {
    /// The secret that a peer in `guests` must pass to `SideChannels.open` in order to connect.
    let key: UInt64
    var guests: Set<PeerID> = []
  }

  package let key: UInt64 = .random(in: 1 ... .max)
  private let core: SessionCore

  /// Creates side channels that close with `parent`. The caller must hold the loop's lock.
  init(beside parent: SessionCore) {
    core = parent.makeSide()
    core.entrance = AccessList(key: key)
  }

  var node: NodeCore { core.node }

  /// The endpoints at which this node listens. The list is empty if the node does not listen.
  package var endpoints: [Endpoint] {
    node.loop.locked { node.ports.listening }.map(node.interfaces.endpoints) ?? []
  }

  package func admit(_ id: PeerID) { node.loop.locked { _ = core.entrance?.guests.insert(id) } }

  /// Refuses further connections from the peer `id`. Its existing connections stay open.
  package func stopAdmitting(_ id: PeerID) { node.loop.locked { _ = core.entrance?.guests.remove(id) } }

  /// Waits for the next channel that an admitted peer opens. Returns nil after `close`, or if the task is
  /// cancelled.
  package func next() async -> (Peer, any RecordChannel)? {
    await core.incomingResourceChannels.next().map { ($0.peer, $0.records) }
  }

  /// Connects to the peer that gave out `key` and opens a channel, through `interface` if one is named.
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

  /// Closes every side channel's connection, after sending what is queued on it.
  package func close() { node.loop.locked { core.close() } }
}
