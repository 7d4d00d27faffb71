import NearbyPlatform
import NearbyWire

/// The two ways in which a peer becomes a member: this side's request, or the peer's.
extension SessionCore {
  /// Dials the peer, sends the request that `plan` describes, and returns the peer once it is a member.
  /// Cancellation or the deadline withdraws the request.
  func request(_ plan: OutgoingRequest.Plan, until deadline: Deadline) async throws -> Peer {
    let loop: EventLoop = node.loop
    while true {
      let search = AddressSearch(
        core: node, expecting: plan.expecting, through: plan.interface, progress: progress)
      let (request, isOurs): (OutgoingRequest, Bool) = try await search.connect(
        to: plan.addresses, until: deadline, check: { try checkCanRequest(plan) },
        adopt: { connection, id in
          // Two simultaneous requests to one key could each replace the other's membership. So the later
          // request waits for the earlier one, and then starts again.
          if plan.resuming == nil,
            let earlier = requests.first(where: { $0.peerID == id && $0.plan.resuming == nil })
          {
            connection.close()
            return (earlier, false)
          }
          if plan.resuming == nil { mesh.prepare() }
          let request = OutgoingRequest(
            connection: connection, peerID: id, plan: plan, session: self)
          requests.append(request)
          return (request, true)
        })
      var outcome: Result<Peer, NearbyError>? = try? await loop.wait(on: progress, until: deadline) {
        request.outcome
      }
      if outcome == nil {
        outcome = loop.locked {
          let failure: NearbyError =
            Task.isCancelled
            ? NearbyError(.interrupted, "the invitation to \(request.connection.label) was withdrawn.")
            : NearbyError(.timedOut, "\(request.connection.label) did not answer the invitation in time.")
          guard isOurs else { return .failure(failure) }
          request.withdraw(.failure(failure))
          return request.outcome
        }
      } else if !isOurs {
        continue
      }
      if case .success(let peer) = outcome { return peer }
      try Task.checkCancellation()
      if case .failure(let error) = outcome { throw error }
    }
  }

  /// Accepts `incoming` into this session, and returns whether its peer is now a member. Returns false if the
  /// request no longer waits, the two sides disagree about encryption, or the session is closed or full.
  func admit(_ incoming: IncomingRequest) -> Bool {
    guard let peerID = incoming.greeting?.id, let request = incoming.request else { return false }
    if memberships.contains(where: {
      $0.peer.id == peerID && $0.supersedes == request.membership && request.membership != 0
    }) {
      // This request lost to the one that it crossed, so the peer will withdraw it.
      incoming.settle()
      return true
    }
    guard incoming.isWaiting else { return false }
    guard !isClosed, !isFull else {
      incoming.close(Goodbye(isClosed ? .declined : .busy))
      return false
    }
    guard let greeting = incoming.settle(in: self) else { return false }
    let crossed: OutgoingRequest? = requests.first { own in
      own.peerID == greeting.id && own.isSent && own.plan.resuming == nil && own.crossing == nil
        && [nil, greeting.theirs.instance].contains(own.greeting?.theirs.instance)
    }
    let isTentative: Bool = crossed != nil && !greeting.weDecide(as: node.id)
    let membership: Membership = makeMembership(
      to: Peer(greeting, session: request.session), instance: greeting.theirs.instance,
      isAnnounced: crossed?.isAnnounced ?? false)
    membership.id = request.membership
    membership.reconnects = options.reconnects && request.reconnects
    membership.supersedes = crossed?.membershipID ?? 0
    incoming.connection.queue(
      .accept(
        MembershipAcceptance(
          session: token, reconnects: options.reconnects, isTentative: isTentative,
          supersedes: membership.supersedes, encryption: greeting.ours.encryption)))
    if let crossed, isTentative {
      // The two requests keep this object alive.
      _ = CrossedRequests(membership: membership, incoming: incoming, outgoing: crossed)
      incoming.connection.setDeadline(NearbyLimits.handshakeTime)
      incoming.connection.flush()
    } else {
      membership.attach(incoming.connection, greeting: greeting, peerReceived: 0)
      crossed?.withdraw(.success(membership.peer))
    }
    return true
  }

  private func checkCanRequest(_ plan: OutgoingRequest.Plan) throws(NearbyError) {
    if isClosed { throw .sessionClosed }
    try node.checkActive()
    if let ending = plan.resuming?.ending { throw ending }
    guard plan.resuming == nil, isFull else { return }
    throw NearbyError(
      .limitExceeded,
      "a session may have \(NearbyLimits.sessionMembers) members, and a node \(NearbyLimits.memberships).")
  }
}
