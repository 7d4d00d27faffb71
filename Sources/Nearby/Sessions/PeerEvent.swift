/// A change in one peer's membership of a session, delivered by `Session.events`.
public struct PeerEvent: Hashable, Sendable {
  /// The state of a peer's connection to a session.
  public enum State: Hashable, Sendable {
    /// The peer is about to join the session, has yet to answer this side's invitation, or is a member whose
    /// lost connection is being restored.
    case connecting
    /// The peer has joined the session or has reconnected to it, and can exchange messages and streams.
    case connected
    /// The peer is not a member of the session: its membership has ended, or an attempt to connect failed
    /// after `connecting` was reported. The error gives the reason.
    case notConnected(NearbyError)
  }

  /// The peer whose state changed.
  public let peer: Peer
  /// The peer's state in the session after the change.
  public let state: State

  /// Creates an event, for tests and previews.
  public init(peer: Peer, state: State) {
    self.peer = peer
    self.state = state
  }
}
