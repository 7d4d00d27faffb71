import NearbyPlatform

/// Invites each nearby peer to a `PeerGroup`'s session whenever that peer is not a member.
///
/// The peer does the same, so it is enough that one side finds the other. The session merges invitations that
/// cross.
struct GroupInviter: Sendable {
  let session: Session
  let report: @Sendable (any Error) -> Void

  /// Keeps an inviting task running for each peer that `discoveries` reports. Returns when browsing ends.
  func extend(to discoveries: Discoveries) async {
    var inviting: [PeerID: (instance: UInt64, task: Task<Void, any Error>)] = [:]
    defer { for (_, task) in inviting.values { task.cancel() } }
    do {
      for try await event in discoveries {
        switch event {
        case .lost(let gone):
          inviting.removeValue(forKey: gone.id)?.task.cancel()
        case .found(let found), .updated(let found):
          guard inviting[found.id]?.instance != found.instance else { continue }
          let task = Task<Void, any Error> { try await keepInviting(found) }
          inviting.updateValue((found.instance, task), forKey: found.id)?.task.cancel()
        }
      }
    } catch {
      report(error)
    }
  }

  private func keepInviting(_ found: DiscoveredPeer) async throws {
    var delay: Duration = NearbyLimits.firstRedialDelay
    var isReported: Bool = false
    while session.core.node.configuration.trust.verdict(on: found.id) != false {
      try await waitUntilAbsent(found)
      guard !session.loop.locked({ session.core.node.blocked.contains(found.id) }) else {
        try await Task.sleep(for: NearbyLimits.longestRedialDelay)
        continue
      }
      do {
        try await session.invite(found.peer)
        delay = NearbyLimits.firstRedialDelay
        isReported = false
      } catch let error as NearbyError {
        // A peer that has just left is still advertised for a moment, so a failure is reported only when it
        // persists or is about trust.
        if !isReported, error.code == .untrusted || delay == NearbyLimits.longestRedialDelay {
          report(NearbyError(error.code, "cannot join \(found.peer): \(error)"))
          isReported = true
        }
        delay = min(delay * 2, NearbyLimits.longestRedialDelay)
      }
      try await Task.sleep(for: delay)
    }
  }

  /// Waits until `found` is not a member of the group's session. A member that is reconnecting still counts,
  /// unless the peer has restarted since.
  private func waitUntilAbsent(_ found: DiscoveredPeer) async throws {
    try await session.loop.wait(on: session.core.membership) { () -> Void? in
      let isMember: Bool = session.core.memberships.contains {
        $0.peer.id == found.id && ($0.connection != nil || $0.instance == found.instance)
      }
      return isMember ? nil : ()
    }
  }
}
