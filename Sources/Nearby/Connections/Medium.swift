import NearbyPlatform

/// A way to reach other nodes besides IP networks, such as Bluetooth or a Unix socket.
///
/// A medium only makes connected streams. The node adopts each one and runs its pinned TLS on it, so
/// sessions, transfers and trust work as they do over TCP. A node uses the media in its
/// `Configuration.media`. Ferry's are listed in `Context.withService`.
///
/// A stream is the descriptor of a connected, non-blocking stream socket. If the bytes come from something
/// else, hand over one end of a `Socket.pair` and copy to and from the other.
package protocol Medium: Sendable {
  /// The medium's name, in lower-case letters. The node passes this medium every address of the form
  /// `NAME=PLACE`.
  var name: String { get }

  /// Connects to the node at `place`. It must return or throw soon after its task is cancelled.
  func connect(to place: String) async throws -> Descriptor

  /// Passes each incoming stream to `adopt` until the task is cancelled.
  ///
  /// The node calls this while it listens. `place` is where the connecting peer can be dialled, or is empty
  /// if that is not known.
  func listen(adopt: @escaping @Sendable (_ stream: Descriptor, _ place: String) -> Void) async throws

  /// Returns the discovery for one node on this medium. If it returns nil, users must give the address.
  func makeDiscovery() -> (any Discovery)?
}

extension Medium {
  package func makeDiscovery() -> (any Discovery)? { nil }
}

extension Session {
  /// Returns the name of the medium that carries the connection to `peer`. Returns nil if an IP network carries
  /// it, or the peer is not connected.
  package func medium(to peer: Peer) -> String? {
    loop.locked { core.membership(to: peer)?.connection?.address.mediumPlace?.medium }
  }
}
