import NearbyPlatform
import NearbyWire

/// Bringing a member back. The side that dialled dials again; the other waits for it.
extension Membership {
  /// Starts the wait for a new connection, unless the node is suspended.
  func awaitReturn() {
    guard connection == nil, hasConnected, !node.isSuspended else { return }
    node.loop.cancelTimer(expiry)
    expiry = node.loop.schedule(after: session.options.reconnectionTimeout) { [self] in
      end(NearbyError(.connectionLost, "\(peer) did not come back."))
    }
    if isDialer, redial == nil { redial = Task { await dialUntilBack() } }
  }

  func succeedAbsentMembers() {
    for old in session.memberships where old.peer.id == peer.id && old.hasConnected && old.connection == nil {
      old.successor = self
      old.changes.wakeAll()
    }
  }

  func suspend() {
    guard reconnects, hasConnected else { return end(.nodeSuspended, saying: Goodbye(.suspending)) }
    node.loop.cancelTimer(expiry.take())
    redial.take()?.cancel()
    guard connection != nil else { return }
    part(saying: Goodbye(.suspending), because: .nodeSuspended)
    session.emit(peer, .connecting)
  }

  /// The peer is back, perhaps before this side noticed that it had gone.
  func resume(on fresh: Connection, greeting: Greeting, attempt: UInt64, peerReceived: UInt64) {
    resumeAttempt = attempt
    if let stale = detach(because: NearbyError(.connectionLost, "\(peer) reconnected.")) {
      stale.close()
      session.emit(peer, .connecting)
    }
    fresh.queue(
      .accept(
        MembershipAcceptance(
          session: session.token, reconnects: true, received: machine.messages.received,
          encryption: greeting.ours.encryption)))
    attach(fresh, greeting: greeting, peerReceived: peerReceived)
  }

  private func dialUntilBack() async {
    var delay: Duration = NearbyLimits.firstRedialDelay
    var browsing: Browsing?
    while let (plan, epoch) = node.loop.locked({ Task.isCancelled ? nil : nextPlan() }) {
      if (try? await session.request(plan, until: .after(NearbyLimits.handshakeTime))) != nil { return }
      if plan.wasDiscovered, browsing == nil, !Task.isCancelled {
        browsing = try? await Browsing(node.discovery)
      }
      _ = try? await node.loop.wait(on: node.changes, until: .after(delay)) {
        node.networkEpoch == epoch ? nil : ()
      }
      delay = min(delay * 2, NearbyLimits.longestRedialDelay)
    }
  }

  private func nextPlan() -> (OutgoingRequest.Plan, epoch: Int)? {
    guard var plan = dialled, connection == nil, ending == nil else { return nil }
    resumeAttempt += 1
    plan.purpose = .resume(attempt: resumeAttempt, received: machine.messages.received)
    plan.expecting = peer.id
    plan.resuming = self
    let found: DiscoveredPeer? = node.discovery.browser.peers[peer.id]
    plan.addresses =
      (listeningAddress.map { [Address($0)] } ?? []) + (found?.addresses ?? []) + plan.addresses
      + addresses(from: joinDetails?.endpoints ?? [])
    return (plan, node.networkEpoch)
  }
}
