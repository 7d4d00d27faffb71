import NearbyWire

/// Two requests that crossed because two sessions invited each other at once.
///
/// `SessionCore.admit` makes one on the side with the higher ID, which has accepted tentatively while its own
/// request is still unanswered. The peer either confirms that acceptance or accepts this side's request,
/// never both. So one connection remains, and no data is sent on the other. It is used under the loop's lock.
final class CrossedRequests {
  private let membership: Membership
  private var incoming: IncomingRequest?
  private var outgoing: OutgoingRequest?

  init(membership: Membership, incoming: IncomingRequest, outgoing: OutgoingRequest) {
    self.membership = membership
    self.incoming = incoming
    self.outgoing = outgoing
    incoming.crossing = self
    outgoing.crossing = self
  }

  /// Handles the peer's `confirm`: the membership takes the incoming connection, and this side withdraws its
  /// own request.
  func confirm() {
    let (incoming, outgoing): (IncomingRequest?, OutgoingRequest?) = takeRequests()
    if let incoming, let greeting = incoming.greeting {
      membership.attach(incoming.connection, greeting: greeting, peerReceived: 0)
    }
    outgoing?.withdraw(membership.joinResult)
  }

  /// Handles `peer` accepting this side's request, by closing the incoming connection. Returns the waiting
  /// membership, or nil if it has ended or `peer` is in a different session.
  func yield(to peer: Peer) -> Membership? {
    guard peer.session == membership.peer.session, membership.ending == nil else {
      outgoingFailed(NearbyError(.notConnected, "\(membership.peer) withdrew its invitation."))
      return nil
    }
    takeRequests().incoming?.close(Goodbye(.superseded))
    return membership
  }

  func incomingFailed(_ error: NearbyError) {
    incoming.take()?.crossing = nil
    if outgoing == nil { membership.end(error) }
  }

  func outgoingFailed(_ error: NearbyError) {
    outgoing.take()?.crossing = nil
    if incoming == nil { membership.end(error) }
  }

  private func takeRequests() -> (incoming: IncomingRequest?, outgoing: OutgoingRequest?) {
    incoming?.crossing = nil
    outgoing?.crossing = nil
    return (incoming.take(), outgoing.take())
  }
}
