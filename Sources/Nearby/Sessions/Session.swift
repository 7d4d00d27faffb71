import FoundationEssentials
import NearbyPlatform
import NearbyWire

/// A group of peers that exchange messages, streams and resources. Each member has its own connection.
///
/// An application makes a session with `Node.makeSession`, and adds members with `invite` or
/// `Invitation.accept`. It may be called from any task or thread. A session keeps its node running.
public final class Session: Sendable {
  /// A session's settings for reconnection and introductions.
  public struct Options: Sendable {
    /// Whether a lost connection is restored. The peer's session must enable this too.
    public var reconnects: Bool
    /// Whether members are introduced to each other, to form a full mesh.
    ///
    /// The node then listens, and admits any peer that a member introduces and that its own trust policy
    /// allows. Former members can still introduce peers, so only the trust policy keeps a peer out
    /// permanently. Members on unencrypted connections are not introduced.
    public var introducesMembers: Bool
    /// How long the session waits for a disconnected member. Time in which this machine sleeps or the node is
    /// suspended does not count.
    public var reconnectionTimeout: Duration

    /// Creates options. By default, a session reconnects for ten minutes and introduces its members.
    public init(
      reconnects: Bool = true, introducesMembers: Bool = true, reconnectionTimeout: Duration = .seconds(600)
    ) {
      self.reconnects = reconnects
      self.introducesMembers = introducesMembers
      self.reconnectionTimeout = reconnectionTimeout
    }
  }

  let core: SessionCore
  var loop: EventLoop { core.node.loop }
  /// A strong reference that keeps the node running while the session exists.
  private let node: Node
  private let attachments = Locked<[any Sendable]>([])

  init(core: SessionCore, node: Node) {
    self.core = core
    self.node = node
  }

  /// Browses until a device with `peer`'s ID is found, and invites it. Use this for a peer that was saved. If
  /// a connected member has that ID, it is returned at once.
  ///
  /// Throws `.unreachable` if the peer is not found within `timeout`, `.discovery` if browsing cannot start,
  /// and `.invalidArgument` for the node's own ID. Other errors and cancellation are as for
  /// `invite(addresses:expecting:context:timeout:)`.
  @discardableResult
  public func invite(_ peer: Peer, context: Data = Data(), timeout: Duration = .seconds(30)) async throws
    -> Peer
  {
    if let member = connectedPeers.last(where: { $0.id == peer.id }) { return member }
    guard peer.id != core.node.id else {
      throw NearbyError(.invalidArgument, "\(peer) has this node's own key, which browsing never finds.")
    }
    let deadline: Deadline = .after(timeout)
    try loop.locked(core.node.checkActive)
    let found: DiscoveredPeer? = try await within(deadline - .now) { [self] in
      for try await peers in snapshots {
        if let found = peers.nearby.first(where: { $0.id == peer.id }) { return found }
      }
      try Task.checkCancellation()
      throw NearbyError.sessionClosed
    }
    guard let found else {
      throw NearbyError(
        .unreachable, "\(peer) was not found nearby. Check that it is running and advertising.")
    }
    return try await invite(found, context: context, timeout: deadline - .now)
  }

  /// Invites a peer that browsing found. Errors and cancellation are as for
  /// `invite(addresses:expecting:context:timeout:)`.
  @discardableResult
  public func invite(_ found: DiscoveredPeer, context: Data = Data(), timeout: Duration = .seconds(30))
    async throws -> Peer
  {
    try await invite(found.addresses, found.peer.id, context, timeout, wasDiscovered: true)
  }

  /// Invites the node that made `ticket`. Errors and cancellation are as for
  /// `invite(addresses:expecting:context:timeout:)`.
  @discardableResult
  public func invite(_ ticket: Ticket, context: Data = Data(), timeout: Duration = .seconds(30)) async throws
    -> Peer
  {
    try await invite(ticket.addresses, ticket.id, context, timeout, wasDiscovered: false)
  }

  /// Tries every address, invites the first device that proves the ID `expecting`, and returns the peer once
  /// it has accepted. With nil, any trusted key will do. A device with another key is sent nothing.
  ///
  /// Inviting a connected member returns that member. A member that is reconnecting joins anew, and the
  /// messages queued for it are discarded.
  ///
  /// Throws `.unreachable`, `.untrusted`, `.declined`, `.outdated` or `.encryptionMismatch`, or `.timedOut`
  /// if the peer was reached but did not answer. Throws `.limitExceeded` if `context` has more than 60 KiB or
  /// the session is full, and `.closed` if the session is closed. Cancelling the task withdraws the
  /// invitation and throws `CancellationError`.
  @discardableResult
  public func invite(
    addresses: [Address], expecting: PeerID?, context: Data = Data(), timeout: Duration = .seconds(30)
  ) async throws -> Peer {
    try await invite(addresses, expecting, context, timeout, wasDiscovered: false)
  }

  /// The members that are connected now, in the order they joined.
  public var connectedPeers: [Peer] {
    loop.locked { core.memberships.filter { $0.connection != nil }.map(\.peer) }
  }

  /// Every change of a peer's state since the session was made. Only the latest 4,096 unread events are kept.
  public var events: Incoming<PeerEvent> { core.events.incoming(on: loop) { $0 } }

  /// Returns the address at which `peer` can be dialled, or nil if it is not a member of this session, does
  /// not listen, or is not connected over an IP network.
  public func address(of peer: Peer) -> Address? {
    loop.locked { core.membership(to: peer)?.listeningAddress.map(Address.init) }
  }

  /// Throws `.closed` if the session is closed, and `.notConnected` if `peer` is not a member.
  package func checkIsMember(_ peer: Peer) throws { try loop.locked { _ = try core.member(peer) } }

  /// Returns whether `peer` is a member and has announced `capability`.
  package func supports(_ capability: Capability, _ peer: Peer) -> Bool {
    loop.locked { core.membership(to: peer)?.peer.capabilities.contains(capability) ?? false }
  }

  /// Returns the session's attached value of type `Value`, calling `make` on first use. Higher layers keep
  /// their state for a session this way.
  package func attachment<Value: Sendable>(_ make: () -> Value) -> Value {
    attachments.withLock { all in
      for case let known as Value in all { return known }
      let fresh: Value = make()
      all.append(fresh)
      return fresh
    }
  }

  /// Returns six digits that match the peer's only if no attacker is between the two devices. Both sides must
  /// call this method.
  ///
  /// Have people compare the codes before trusting the peer's ID. A connection has one code. Do not reconnect
  /// and try again without informing them, since every try gives an impostor one chance in a million.
  ///
  /// Throws `.notConnected` if `peer` is not a member, `.timedOut` if it does not call in time, and
  /// `.connectionLost` if the connection breaks. Cancelling the task throws `CancellationError`.
  public func pairingCode(with peer: Peer, timeout: Duration = .seconds(300)) async throws -> String {
    let membership: Membership = try loop.locked { try core.member(peer) }
    var used: Connection?
    let code: String? = try await loop.wait(on: membership.changes, until: .after(timeout)) {
      // A code belongs to one connection. It is still returned if that connection was lost after the
      // exchange finished, unless a new connection has replaced it.
      if let used, membership.pairing?.code == nil || membership.connection != nil,
        membership.connection !== used
      {
        throw membership.loss
      }
      if used == nil { used = try membership.beginPairing() }
      return used == nil ? nil : membership.pairing?.code
    }
    guard let code else { throw NearbyError(.timedOut, "\(peer) did not start pairing in time.") }
    return code
  }

  /// Removes `peer` from the session, after sending what is queued for it if it is connected. The peer can
  /// return by an invitation, but not by an introduction.
  public func disconnect(_ peer: Peer) { loop.locked { core.disconnect(peer) } }

  /// Closes the session for good. Connected members are first sent what is queued for them. Unanswered
  /// invitations from this session are withdrawn, and sequences such as `messages` and `events` end.
  public func close() { loop.locked { core.close() } }

  private func invite(
    _ addresses: [Address], _ expecting: PeerID?, _ context: Data, _ timeout: Duration, wasDiscovered: Bool
  ) async throws -> Peer {
    guard context.count <= SessionLimits.contextBytes else {
      throw NearbyError(
        .limitExceeded,
        "an invitation's context may have \(SessionLimits.contextBytes) bytes, not \(context.count).")
    }
    try core.node.interfaces.checkPresent()
    let plan = OutgoingRequest.Plan(
      purpose: .invite(context: Array(context)), addresses: addresses, expecting: expecting,
      wasDiscovered: wasDiscovered)
    return try await core.request(plan, until: .after(timeout))
  }
}
