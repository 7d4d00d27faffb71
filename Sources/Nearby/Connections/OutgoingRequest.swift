import NearbyPlatform
import NearbyWire

/// The dialling side of a trusted connection, from its hello until it joins a session or is refused.
final class OutgoingRequest: ConnectionOwner {
  /// What is asked for, and where.
  struct Plan {
    var purpose: MembershipRequest.Purpose
    var addresses: [Address]
    var expecting: PeerID?
    /// The one interface to dial through, of those that the node may use.
    var interface: String?
    /// Whether discovery may be asked for fresh addresses when reconnecting.
    var wasDiscovered: Bool = false
    /// The link that a `resume` carries on.
    var resuming: Membership?
  }

  let connection: Connection
  let peerID: PeerID
  let plan: Plan
  let membershipID: UInt64
  private(set) var greeting: Greeting?
  private(set) var isSent: Bool = false
  /// Whether the application has been told that the peer is connecting.
  private(set) var isAnnounced: Bool = false
  private(set) var outcome: Result<Peer, NearbyError>?
  var crossing: Crossing?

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
    // The request normally leaves with the hello. If this key is a member already, the peer's hello must first
    // say whether it is that same process.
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
    if let goodbye, ![.busy, .suspending, .superseded].contains(goodbye.reason) { plan.resuming?.end(error) }
    finish(.failure(error))
  }

  /// Takes the request back, unless it has been answered.
  func withdraw(_ result: Result<Peer, NearbyError>) {
    guard outcome == nil else { return }
    if let membership = plan.resuming, membership.ending == nil {
      // A goodbye would end the very link that a late yes has just resumed.
      connection.close()
    } else {
      connection.part(saying: Goodbye((try? result.get()) == nil ? .left : .superseded))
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
    if let objection = session.node.objection(to: theirs, from: peerID, wish: hello.encryption) {
      connection.part(saying: objection)
      guard objection == .outdated else {
        return finish(.failure(NearbyError(objection, from: connection.label)))
      }
      let advice: String = "\(connection.label) runs a version that is too old. It must be upgraded."
      return finish(.failure(NearbyError(.outdated, advice)))
    }
    let greeting = Greeting(id: peerID, ours: hello, theirs: theirs)
    self.greeting = greeting
    if !isSent {
      let member: Membership? = session.memberships.first {
        $0.peer.id == peerID && $0.instance == theirs.instance
      }
      if let member, member.connection != nil || !member.hasConnected {
        return withdraw(.success(member.peer))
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
      return finish(membership.ending.map { .failure($0) } ?? .success(membership.peer))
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
    if let crossing { return crossing.outgoingFailed(error) }
    if isAnnounced, let greeting { session.emit(Peer(greeting, session: nil), .notConnected(error)) }
  }
}
