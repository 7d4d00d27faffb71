import NearbyPlatform
import NearbyWire

/// The dialling side of a trusted connection, from its hello until it joins a session or is refused.
///
/// `SessionCore.request` makes one and waits for its `outcome`, which is set exactly once. It is used under
/// the loop's lock.
final class OutgoingRequest: ConnectionOwner {
  /// What to request from a peer, and the addresses at which to dial it.
  struct Plan {
    var purpose: MembershipRequest.Purpose
    var addresses: [Address]
    /// The ID that the peer must prove, or nil to accept any trusted key.
    var expecting: PeerID?
    /// The only interface to dial through, or nil for any that the node may use.
    var interface: String?
    /// Whether browsing found the peer, in which case a reconnection browses for fresh addresses.
    var wasDiscovered: Bool = false
    /// The membership to reconnect, if `purpose` is `resume`.
    var resuming: Membership?
  }

  let connection: Connection
  let peerID: PeerID
  let plan: Plan
  let membershipID: UInt64
  private(set) var greeting: Greeting?
  private(set) var isSent: Bool = false
  /// Whether a `connecting` event has been emitted for the peer.
  private(set) var isAnnounced: Bool = false
  private(set) var outcome: Result<Peer, NearbyError>?
  var crossing: CrossedRequests?

  private let session: SessionCore
  private let hello: Hello

  init(connection: Connection, peerID: PeerID, plan: Plan, session: SessionCore) {
    self.connection = connection
    self.peerID = peerID
    self.plan = plan
    self.session = session
    membershipID = plan.resuming?.id ?? .random(in: 1 ... .max)
    hello = session.node.makeHello(encryption: session.encryption)
    connection.owner = self
    connection.setDeadline(nil)
    connection.queue(.hello(hello))
    // The request is normally sent with the hello. If a member has this key already, the request waits for
    // the peer's hello, which shows whether the peer is that same process.
    if plan.resuming != nil || !session.memberships.contains(where: { $0.peer.id == peerID }) {
      sendRequest()
    }
    connection.flush()
  }

  func handle(_ frame: SessionFrame) throws(WireError) {
    switch (frame, greeting) {
    case (.hello(let theirs), nil): greet(theirs)
    case (.accept(let acceptance), let greeting?) where isSent: join(acceptance, greeting: greeting)
    default: throw frame.outOfPlace
    }
  }

  func connection(_ connection: Connection, didEnd error: NearbyError, goodbye: Goodbye?) {
    // A goodbye in answer to a reconnection ends the membership, unless its reason is temporary.
    if let goodbye, ![.busy, .suspending, .superseded].contains(goodbye.reason) { plan.resuming?.end(error) }
    finish(.failure(error))
  }

  /// Withdraws the request and makes `result` its outcome. Does nothing if the request has an outcome
  /// already.
  func withdraw(_ result: Result<Peer, NearbyError>) {
    guard outcome == nil else { return }
    if let membership = plan.resuming, membership.ending == nil {
      // The peer may have just accepted the reconnection, and a goodbye would then end the membership.
      connection.close()
    } else {
      let isMemberAlready: Bool = (try? result.get()) != nil
      connection.closeGracefully(saying: Goodbye(isMemberAlready ? .superseded : .left))
    }
    finish(result)
  }

  private func sendRequest() {
    isSent = true
    connection.queue(
      .request(
        MembershipRequest(
          membership: membershipID, session: session.token, reconnects: session.options.reconnects,
          purpose: plan.purpose)
      ))
  }

  private func greet(_ theirs: Hello) {
    connection.label = printable(theirs.name)
    if let goodbye = session.node.objection(to: theirs, from: peerID, wish: hello.encryption) {
      connection.closeGracefully(saying: goodbye)
      if goodbye == .outdated {
        let advice: String = "\(connection.label) runs a version that is too old. It must be upgraded."
        finish(.failure(NearbyError(.outdated, advice)))
      } else {
        finish(.failure(NearbyError(goodbye, from: connection.label)))
      }
      return
    }
    let greeting = Greeting(id: peerID, ours: hello, theirs: theirs)
    self.greeting = greeting
    if !isSent {
      let member: Membership? = session.memberships.first {
        $0.peer.id == peerID && $0.instance == theirs.instance
      }
      if let member, member.connection != nil || !member.hasConnected {
        withdraw(.success(member.peer))
        return
      }
      sendRequest()
    }
    guard case .invite = plan.purpose, crossing == nil else { return }
    isAnnounced = true
    session.emit(Peer(greeting, session: nil), .connecting)
  }

  private func join(_ acceptance: MembershipAcceptance, greeting: Greeting) {
    var greeting: Greeting = greeting
    if let wish = acceptance.encryption { greeting.theirs.encryption = wish }
    if let membership = plan.resuming {
      membership.attach(connection, greeting: greeting, peerReceived: acceptance.received)
      finish(membership.joinResult)
      return
    }
    let peer = Peer(greeting, session: acceptance.session)
    let membership: Membership =
      crossing?.yield(to: peer)
      ?? session.makeMembership(to: peer, instance: greeting.theirs.instance, isAnnounced: isAnnounced)
    membership.id = membershipID
    membership.reconnects = session.options.reconnects && acceptance.reconnects
    membership.supersedes = acceptance.supersedes
    membership.dialled = plan
    if acceptance.isTentative { connection.queue(.confirm) }
    membership.attach(connection, greeting: greeting, peerReceived: 0)
    finish(.success(peer))
  }

  private func finish(_ result: Result<Peer, NearbyError>) {
    guard outcome == nil else { return }
    outcome = result
    session.requests.removeAll { $0 === self }
    session.progress.wakeAll()
    guard case .failure(let error) = result else { return }
    if let crossing {
      crossing.outgoingFailed(error)
    } else if isAnnounced, let greeting {
      session.emit(Peer(greeting, session: nil), .notConnected(error))
    }
  }
}
