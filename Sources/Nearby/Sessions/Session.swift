import FoundationEssentials
import NearbyPlatform
import NearbyWire

/// A group of peers that exchange messages, streams and resources. Each member has its own connection.
public final class Session: Sendable {
  /// How a session behaves.
  public struct Options: Sendable {
    /// Whether a lost link is restored, if the peer's session says so too.
    public var reconnects: Bool
    /// Whether members are introduced to each other, to form a full mesh. The node then listens, and admits any
    /// peer that a member introduces and that its own trust policy allows. That goes for former members too, so only
    /// the trust policy keeps someone out for good. Members on unencrypted links are not introduced.
    public var introducesMembers: Bool
    /// How long a lost member is waited for, not counting time that this node sleeps or is suspended.
    public var reconnectionTimeout: Duration

    /// Options, with everything on by default.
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
  /// Keeps the node running.
  private let node: Node
  private let attachments = Locked<[any Sendable]>([])

  init(core: SessionCore, node: Node) {
    self.core = core
    self.node = node
  }

  /// Invites a peer that is known only by its ID, such as one that was saved, once browsing has found it.
  /// See `invite(addresses:expecting:context:timeout:)`.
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

  /// Invites a peer found by browsing. See `invite(addresses:expecting:context:timeout:)`.
  @discardableResult
  public func invite(_ found: DiscoveredPeer, context: Data = Data(), timeout: Duration = .seconds(30))
    async throws -> Peer
  {
    try await invite(found.addresses, found.peer.id, context, timeout, wasDiscovered: true)
  }

  /// Invites the node that made `ticket`. See `invite(addresses:expecting:context:timeout:)`.
  @discardableResult
  public func invite(_ ticket: Ticket, context: Data = Data(), timeout: Duration = .seconds(30)) async throws
    -> Peer
  {
    try await invite(ticket.addresses, ticket.id, context, timeout, wasDiscovered: false)
  }

  /// Tries every address, invites the first device that proves the key `expecting` (with nil, any trusted key),
  /// and returns once it has accepted. A device with another key is sent nothing. Inviting a member returns it;
  /// if that member is still reconnecting, it joins anew and the messages queued for it are dropped.
  ///
  /// `context` may have up to 60 KiB. Throws `.unreachable`, `.untrusted`, `.declined`, `.encryptionMismatch`, or
  /// `.timedOut` if the peer was reached but gave no answer. Cancelling the task withdraws the invitation.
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

  /// Every change of a peer's state since the session was made. Only the latest 4,096 unread ones are kept.
  public var events: Incoming<PeerEvent> { core.events.incoming(on: loop) { $0 } }

  /// Where a member can be dialled again, if it listens.
  public func address(of peer: Peer) -> Address? {
    loop.locked { core.membership(to: peer)?.listeningAddress.map(Address.init) }
  }

  /// Throws `.notConnected`, or `.closed`, unless `peer` is a member.
  package func checkIsMember(_ peer: Peer) throws { try loop.locked { _ = try core.member(peer) } }

  /// Whether `peer` is a member and announced `capability`.
  package func supports(_ capability: Capability, _ peer: Peer) -> Bool {
    loop.locked { core.membership(to: peer)?.peer.capabilities.contains(capability) ?? false }
  }

  /// The one value of its type that a library above this one keeps with the session, made on first use.
  package func attachment<Value: Sendable>(_ make: () -> Value) -> Value {
    attachments.withLock { all in
      for case let known as Value in all { return known }
      let fresh: Value = make()
      all.append(fresh)
      return fresh
    }
  }

  /// Six digits that match the peer's only if nobody stands between the two devices. Both sides must call it.
  ///
  /// Have people compare the codes before trusting the peer's ID. A connection has one code; do not reconnect and
  /// ask again without telling them, since every try gives an impostor one chance in a million.
  public func pairingCode(with peer: Peer, timeout: Duration = .seconds(300)) async throws -> String {
    let membership: Membership = try loop.locked { try core.member(peer) }
    var used: Connection?
    let code: String? = try await loop.wait(on: membership.changes, until: .after(timeout)) {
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

  /// Removes one member, after sending what is queued for it. Introductions will not bring it back; an invitation will.
  public func disconnect(_ peer: Peer) { loop.locked { core.disconnect(peer) } }

  /// Removes every member, after sending what is queued for it, and ends the session's sequences.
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
