import FerryHome
import Nearby
import NearbyPlatform

/// Inviting others.
extension Chat {
  /// Invites everyone at once and reports each failure. Succeeds if anyone joined.
  package func invite(_ names: [String], prompter: (any Prompter)?) async throws -> ExitStatus {
    let guests: [ChatGuest] = try names.map { try ChatGuest($0, store: home.store) }
    namedKeys.update { $0.formUnion(guests.compactMap(\.key)) }
    let statuses: Set<ExitStatus> = await withTaskGroup(of: ExitStatus.self) { group in
      for guest in guests {
        group.addTask {
          do {
            try await self.invite(guest, prompter: prompter)
            return .done
          } catch {
            let failure: FerryError = FerryError(error)
            if !Task.isCancelled {
              self.report(.other(.failed(nil, reason: "cannot invite \(guest.label): \(failure)")))
            }
            return failure.status
          }
        }
      }
      return await group.reduce(into: []) { $0.insert($1) }
    }
    try Task.checkCancellation()
    if statuses.contains(.done) { return statuses.count == 1 ? .done : .partial }
    return statuses.count > 1 ? .failed : statuses.first ?? .done
  }

  private func invite(_ guest: ChatGuest, prompter: (any Prompter)?) async throws {
    let seen: Watched<[PeerID: DiscoveredPeer]> = Watched([:])
    let deadline: ContinuousClock.Instant = .now + home.settings.timeout
    try await alongside {
      if guest.needsDiscovery { try await self.browse(into: seen) }
    } do: {
      while true {
        let known: [PeerID: DiscoveredPeer] = seen.value
        if try await reach(guest, among: seen, prompter: prompter) { return }
        guard ContinuousClock.now < deadline else { throw guest.absence(among: Array(known.values)) }
        try await within(ChatProtocol.redialInterval) { try await seen.wait { $0 != known } }
      }
    }
  }

  /// One attempt. False if its chat has not been found yet.
  private func reach(
    _ guest: ChatGuest, among seen: Watched<[PeerID: DiscoveredPeer]>, prompter: (any Prompter)?
  )
    async throws -> Bool
  {
    if guest.key == nil, try guest.match(among: seen.value) != nil {
      try await Task.sleep(for: ChatProtocol.rivalTime)
    }
    let found: DiscoveredPeer? = try guest.match(among: seen.value)
    let addresses: [Address] = found?.addresses ?? guest.addresses
    let isGuess: Bool = found == nil && guest.needsDiscovery
    guard try await isAnswered(at: addresses, by: guest.key ?? found?.peer.id, isGuess: isGuess) else {
      return false
    }
    let key: PeerID =
      if let key = guest.key { key } else {
        try await vouchedKey(at: addresses, claimed: found?.peer.id, prompter: prompter)
      }
    guard !session.connectedPeers.contains(where: { $0.id == key }) else { return true }
    try await session.invite(
      addresses: addresses, expecting: key, context: ChatProtocol.Purpose.join.context,
      timeout: ChatProtocol.answerTime)
    return true
  }

  /// An invitation waits long for a person, so a dead address is ruled out first.
  private func isAnswered(at addresses: [Address], by key: PeerID?, isGuess: Bool) async throws -> Bool {
    guard !addresses.isEmpty else { return false }
    let aside: Session = makeAside()
    defer { aside.close() }
    do {
      try await aside.invite(
        addresses: addresses, expecting: key, context: ChatProtocol.Purpose.knock.context,
        timeout: ChatProtocol.knockTime)
    } catch let error as NearbyError {
      if [.unreachable, .timedOut].contains(error.code) || (isGuess && error.code == .untrusted) {
        // Another chat on that host may hold the usual port; discovery will tell where this one is.
        report(.other(.detail("\(error)")))
        return false
      }
    }
    return true
  }

  /// The key at an address, if it is trusted or the user confirms its code. A confirmation lasts for this chat.
  private func vouchedKey(at addresses: [Address], claimed: PeerID?, prompter: (any Prompter)?) async throws
    -> PeerID
  {
    let aside: Session = makeAside()
    defer { aside.close() }
    let peer: Peer = try await aside.invite(
      addresses: addresses, expecting: claimed, context: ChatProtocol.Purpose.identify.context,
      timeout: home.settings.timeout)
    let device: Device = home.store.device(peer)
    if device.isTrusted { return peer.id }
    guard let prompter, prompter.isAttended,
      await prompter.confirm(code: try await aside.pairingCode(with: peer), with: device)
    else {
      throw FerryError(
        .refused, "\(device.label) is not trusted. Run `ferry pair` on both devices, or give its whole ID.")
    }
    return peer.id
  }

  private func browse(into seen: Watched<[PeerID: DiscoveredPeer]>) async throws {
    for try await event in node.browse() {
      switch event {
      case .found(let found), .updated(let found): seen.update { $0[found.peer.id] = found }
      case .lost(let lost): seen.update { $0[lost.peer.id] = nil }
      }
    }
  }
}
