import FoundationEssentials
import NearbyPlatform
import NearbyWire

/// The accepting side of a connection, from its first byte until the peer joins a session or is refused.
///
/// `PendingConnections` makes one for each incoming connection. It checks trust, answers the hello, and then
/// turns the request into an `Invitation`, a join or a reconnection.
///
/// Invariant behind `@unchecked Sendable`: mutable state is touched only under the loop's lock.
final class IncomingRequest: ConnectionOwner, @unchecked Sendable {
  let connection: Connection
  let core: NodeCore
  /// The tasks to wake when `isWaiting` becomes false.
  let settled = WaitList()
  /// Both hellos, or nil until the peer has been found trusted and this side has answered.
  private(set) var greeting: Greeting?
  private(set) var request: MembershipRequest?
  /// Whether the peer's request has arrived and is still unanswered.
  private(set) var isWaiting: Bool = false
  /// The crossed requests, while this side's tentative acceptance awaits the peer's `confirm`.
  var crossing: CrossedRequests?

  private var hasHello: Bool = false
  private var trustCheck: Task<Void, Never>?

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
      checkTrust(hello, from: id)
    case .request(let request) where hasHello && self.request == nil:
      self.request = request
      guard core.pending.makeRoom(for: id) else { return close(Goodbye(.busy)) }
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

  /// Sends `goodbye` and closes the connection, so that the peer joins no session.
  func close(_ goodbye: Goodbye) {
    connection.closeGracefully(saying: goodbye)
    self.connection(
      connection, didEnd: NearbyError(.notConnected, "the invitation of \(connection.label) was closed."),
      goodbye: nil)
  }

  /// Ends the wait because `session` accepts the peer, and returns the final greeting. If the two disagree
  /// about encryption, it refuses the peer and returns nil.
  func settle(in session: SessionCore) -> Greeting? {
    guard let agreed = greeting?.settled(for: session) else {
      close(Goodbye(.encryptionMismatch))
      return nil
    }
    greeting = agreed
    settle()
    return agreed
  }

  /// Marks the request as answered, and removes its invitation if the application has not read it.
  func settle() {
    trustCheck.take()?.cancel()
    guard isWaiting else { return }
    isWaiting = false
    core.invitations.items.removeAll { $0.request === self }
    settled.wakeAll()
  }

  private func checkTrust(_ hello: Hello, from id: PeerID) {
    let policy: TrustPolicy = core.configuration.trust
    let immediateVerdict: Bool? = core.blocked.contains(id) ? false : policy.verdict(on: id)
    if let immediateVerdict {
      greet(hello, from: id, isTrusted: immediateVerdict)
      return
    }
    trustCheck = Task { [self, chain = connection.certificates] in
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
    let goodbye: Goodbye? = isTrusted ? core.objection(to: hello, from: id, wish: wish) : Goodbye(.untrusted)
    if let goodbye {
      if goodbye == .outdated {
        // The application must not be called under the loop's lock.
        Task { [report = core.configuration.onOutdatedPeer] in report(Peer(id: id, name: hello.name)) }
      }
      close(goodbye)
      return
    }
    var ours: Hello = core.makeHello(encryption: wish)
    if !core.configuration.revealsName(id, connection.address) { ours.name = core.id.short }
    let greeting = Greeting(id: id, ours: ours, theirs: hello)
    self.greeting = greeting
    connection.label = printable(hello.name)
    connection.queue(.hello(greeting.ours))
    dispatch()
  }

  /// Acts on the request once it has arrived and the peer is trusted, which can happen in either order.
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
        return close(Goodbye(.declined))
      }
      _ = session.admit(self)
    case .resume(let attempt, let received):
      let membership: Membership? = core.memberships.first {
        $0.id == request.membership && $0.peer.id == greeting.id && $0.reconnects && $0.hasConnected
          && !$0.isDialer
      }
      guard let membership else { return close(Goodbye(.unknownMembership)) }
      guard attempt > membership.resumeAttempt else { return close(Goodbye(.superseded)) }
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
