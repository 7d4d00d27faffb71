import NearbyWire

/// Two sessions invited each other at once, and this side, having the higher ID, waits for the other to choose.
///
/// This side has said a tentative yes to the peer's request while its own is still out. The peer either confirms
/// that yes or accepts this side's request, never both, so one connection is left and no data is sent on the other.
final class Crossing {
  private let link: Link
  private var incoming: IncomingRequest?
  private var outgoing: OutgoingRequest?

  init(link: Link, incoming: IncomingRequest, outgoing: OutgoingRequest) {
    self.link = link
    self.incoming = incoming
    self.outgoing = outgoing
    incoming.crossing = self
    outgoing.crossing = self
  }

  /// The peer chose its own request.
  func confirm() {
    let (incoming, outgoing): (IncomingRequest?, OutgoingRequest?) = dissolve()
    if let incoming, let greeting = incoming.greeting {
      link.attach(incoming.connection, greeting: greeting, peerReceived: 0)
    }
    outgoing?.withdraw(link.ending.map { .failure($0) } ?? .success(link.peer))
  }

  /// This side's request was accepted by `peer`. Returns the link, if that is the session it waits for.
  func yield(to peer: Peer) -> Link? {
    guard peer.session == link.peer.session, link.ending == nil else {
      outgoingFailed(NearbyError(.notConnected, "\(link.peer) withdrew its invitation."))
      return nil
    }
    dissolve().incoming?.dismiss(Goodbye(.superseded))
    return link
  }

  func incomingFailed(_ error: NearbyError) {
    incoming.take()?.crossing = nil
    if outgoing == nil { link.end(error) }
  }

  func outgoingFailed(_ error: NearbyError) {
    outgoing.take()?.crossing = nil
    if incoming == nil { link.end(error) }
  }

  private func dissolve() -> (incoming: IncomingRequest?, outgoing: OutgoingRequest?) {
    incoming?.crossing = nil
    outgoing?.crossing = nil
    return (incoming.take(), outgoing.take())
  }
}
