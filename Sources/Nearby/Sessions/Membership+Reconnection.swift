import NearbyPlatform
import NearbyWire

/// Reconnection after a lost connection. The side that first dialled dials again, and the other side waits.
extension Membership {
  /// Starts the timeout after which a disconnected membership ends, and on the dialling side starts to
  /// redial. Does nothing if the peer is connected or never was, or while the node is suspended.
  func awaitReturn() {
    guard connection == nil, hasConnected, !node.isSuspended else { return }
    node.loop.cancelTimer(expiry)
    expiry = node.loop.schedule(after: session.options.reconnectionTimeout) { [self] in
      end(NearbyError(.connectionLost, "\(peer) did not come back."))
    }
    if isDialer, redial == nil { redial = Task { await dialUntilReconnected() } }
  }

  /// Makes this membership the `successor` of each disconnected membership with the same key.
  func succeedAbsentMembers() {
    for old in session.memberships where old.peer.id == peer.id && old.hasConnected && old.connection == nil {
      old.successor = self
      old.changes.wakeAll()
    }
  }

  /// Closes the connection because the node is suspending. A membership that cannot reconnect ends.
  func suspend() {
    guard reconnects, hasConnected else {
      end(.nodeSuspended, saying: Goodbye(.suspending))
      return
    }
    node.loop.cancelTimer(expiry.take())
    redial.take()?.cancel()
    guard connection != nil else { return }
    closeGracefully(saying: Goodbye(.suspending), because: .nodeSuspended)
    session.emit(peer, .connecting)
  }

  /// Accepts the peer's reconnection on `fresh`. The old connection is closed if this side had not yet
  /// noticed its loss.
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

  private func dialUntilReconnected() async {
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

  /// Returns the next reconnection request and the current network epoch, or nil if the membership is
  /// connected or has ended.
  private func nextPlan() -> (OutgoingRequest.Plan, epoch: Int)? {
    guard var plan = dialled, connection == nil, ending == nil else { return nil }
    resumeAttempt += 1
    plan.purpose = .resume(attempt: resumeAttempt, received: machine.messages.received)
    plan.expecting = peer.id
    plan.resuming = self
    let found: DiscoveredPeer? = node.discovery.browser.peers[peer.id]
    let lastUsed: [Address] = listeningAddress.map { [Address($0)] } ?? []
    let announced: [Address] = addresses(from: joinDetails?.endpoints ?? [])
    plan.addresses = lastUsed + (found?.addresses ?? []) + plan.addresses + announced
    return (plan, node.networkEpoch)
  }
}
