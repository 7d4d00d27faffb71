import NearbyWire

/// Two sessions invited each other at once, and this side, having the higher ID, waits for the other to choose.
///
/// This side has said a tentative yes to the peer's request while its own is still out. The peer either confirms
/// that yes or accepts this side's request, never both, so one connection is left and no data is sent on the other.
final class Crossing {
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

  /// The peer chose its own request.
  func confirm() {
    let (incoming, outgoing): (IncomingRequest?, OutgoingRequest?) = dissolve()
    if let incoming, let greeting = incoming.greeting {
      membership.attach(incoming.connection, greeting: greeting, peerReceived: 0)
    }
    outgoing?.withdraw(membership.ending.map { .failure($0) } ?? .success(membership.peer))
  }

  /// This side's request was accepted by `peer`. Returns the link, if that is the session it waits for.
  func yield(to peer: Peer) -> Membership? {
    guard peer.session == membership.peer.session, membership.ending == nil else {
      outgoingFailed(NearbyError(.notConnected, "\(membership.peer) withdrew its invitation."))
      return nil
    }
    dissolve().incoming?.dismiss(Goodbye(.superseded))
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

  private func dissolve() -> (incoming: IncomingRequest?, outgoing: OutgoingRequest?) {
    incoming?.crossing = nil
    outgoing?.crossing = nil
    return (incoming.take(), outgoing.take())
  }
}
