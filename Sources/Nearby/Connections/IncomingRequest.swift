import FoundationEssentials
import NearbyPlatform
import NearbyWire

/// The accepting side of a connection, from its first byte until it joins a session or is sent away.
///
/// Invariant behind `@unchecked Sendable`: see `NodeCore`.
final class IncomingRequest: ConnectionOwner, @unchecked Sendable {
  let connection: Connection
  let core: NodeCore
  /// Woken when `isWaiting` ends.
  let settled = WaitList()
  /// Set once the peer is trusted and has been answered with a hello.
  private(set) var greeting: Greeting?
  private(set) var request: MembershipRequest?
  /// Whether a request has come and is still unanswered.
  private(set) var isWaiting: Bool = false
  /// Set while this side's yes awaits the peer's confirmation.
  var crossing: Crossing?

  private var hasHello: Bool = false
  private var judgement: Task<Void, Never>?

  init(connection: Connection, core: NodeCore) {
    self.connection = connection
    self.core = core
    connection.owner = self
  }

  func handle(_ frame: SessionFrame) throws(WireError) {
    guard let id = connection.peerID else { throw WireError("it has no certificate") }
    switch frame {
    case .hello(let hello) where !hasHello:
      hasHello = true
      judge(hello, from: id)
    case .request(let request) where hasHello && self.request == nil:
      self.request = request
      guard core.pending.makeRoom(for: id) else { return dismiss(Goodbye(.busy)) }
      isWaiting = true
      connection.setDeadline(NearbyLimits.invitationLifetime)
      dispatch()
    case .confirm where crossing != nil:
      crossing?.confirm()
    default:
      throw frame.outOfPlace
    }
  }

  func connection(_ connection: Connection, didEnd error: NearbyError, goodbye: Goodbye?) {
    settle()
    crossing?.incomingFailed(error)
  }

  func dismiss(_ goodbye: Goodbye) {
    connection.part(saying: goodbye)
    self.connection(
      connection, didEnd: NearbyError(.notConnected, "the invitation of \(connection.label) was dropped."),
      goodbye: nil)
  }

  /// Ends the wait with a yes from `session`, and returns the terms. Nil if they disagree about encryption, and the
  /// caller has been sent away.
  func settle(in session: SessionCore) -> Greeting? {
    guard let settled = greeting?.settled(for: session) else {
      dismiss(Goodbye(.encryptionMismatch))
      return nil
    }
    greeting = settled
    settle()
    return settled
  }

  /// Ends the wait, whatever the answer.
  func settle() {
    judgement.take()?.cancel()
    guard isWaiting else { return }
    isWaiting = false
    core.invitations.items.removeAll { $0.request === self }
    settled.wakeAll()
  }

  private func judge(_ hello: Hello, from id: PeerID) {
    let policy: TrustPolicy = core.configuration.trust
    if let verdict = core.blocked.contains(id) ? false : policy.verdict(on: id) {
      return greet(hello, from: id, isTrusted: verdict)
    }
    judgement = Task { [self, chain = connection.certificates] in
      let verdict: Bool = await policy.allows(id, chain: chain)
      core.loop.locked {
        guard connection.isOpen else { return }
        greet(hello, from: id, isTrusted: verdict)
        connection.flush()
      }
    }
  }

  private func greet(_ hello: Hello, from id: PeerID, isTrusted: Bool) {
    let wish: Hello.Encryption = core.encryption(toAnswer: hello)
    if let objection = isTrusted ? core.objection(to: hello, from: id, wish: wish) : Goodbye(.untrusted) {
      if objection == .outdated {
        // The application must not be called under the loop's lock.
        Task { [hear = core.configuration.onOutdatedPeer] in hear(Peer(id: id, name: hello.name)) }
      }
      return dismiss(objection)
    }
    var ours: Hello = core.makeHello(encryption: wish)
    if !core.configuration.givesName(id, connection.address) { ours.name = core.id.short }
    let greeting = Greeting(id: id, ours: ours, theirs: hello)
    self.greeting = greeting
    connection.label = printable(hello.name)
    connection.queue(.hello(greeting.ours))
    dispatch()
  }

  /// Acts once the request has come and the peer is trusted, in whichever order those happen.
  private func dispatch() {
    guard let greeting, let request else { return }
    switch request.purpose {
    case .invite(let context):
      var address: Address = connection.address
      if connection.route != nil, greeting.theirs.listeningPort != 0 {
        address = Address(host: address.host, port: greeting.theirs.listeningPort)
      }
      let peer = Peer(greeting, session: request.session)
      core.invitations.append(
        Invitation(peer: peer, address: address, context: Data(context), request: self))
    case .join(let key):
      guard let session = core.session(admitting: greeting.id, with: key) else {
        return dismiss(Goodbye(.declined))
      }
      _ = session.admit(self)
    case .resume(let attempt, let received):
      let membership: Membership? = core.memberships.first {
        $0.id == request.membership && $0.peer.id == greeting.id && $0.reconnects && $0.hasConnected
          && !$0.isDialer
      }
      guard let membership else { return dismiss(Goodbye(.unknownMembership)) }
      guard attempt > membership.resumeAttempt else { return dismiss(Goodbye(.superseded)) }
      guard let greeting = settle(in: membership.session) else { return }
      membership.resume(on: connection, greeting: greeting, attempt: attempt, peerReceived: received)
    }
  }
}

extension Peer {
  init(_ greeting: Greeting, session: UInt64?) {
    self.init(id: greeting.id, name: greeting.theirs.name)
    self.session = session
    capabilities = greeting.theirs.knownCapabilities
  }
}
