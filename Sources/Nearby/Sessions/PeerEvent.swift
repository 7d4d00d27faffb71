/// A change in one peer's membership of a session, delivered by `Session.events`.
public struct PeerEvent: Hashable, Sendable {
  /// The state of a peer's connection to a session.
  public enum State: Hashable, Sendable {
    /// An invitation is being answered, or a lost connection is being restored.
    case connecting
    /// The peer is a member, and can exchange messages and streams.
    case connected
    /// The peer is not a member. The error gives the reason.
    case notConnected(NearbyError)
  }

  /// The peer whose state changed.
  public let peer: Peer
  /// The new state.
  public let state: State

  /// Creates an event, for tests and previews.
  public init(peer: Peer, state: State) {
    self.peer = peer
    self.state = state
  }
}
