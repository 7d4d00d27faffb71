import NearbyPlatform

extension Node {
  /// Answers one incoming stream of a `Medium`, as if the medium's `listen` had passed it on. A node that
  /// expects a single peer can thus be reached without listening on any network.
  package func adopt(_ stream: Descriptor, from address: Address) {
    core.loop.locked {
      guard !core.isSuspended, !core.isClosed else { return }
      core.pending.adopt(ConnectedStream(stream, to: address))
    }
  }
}
