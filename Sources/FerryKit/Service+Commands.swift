import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// The operations behind `ferry send` and `ferry pair`, and their counterparts for the window.
extension Service {
  /// How long a send runs before it opens a control socket. Most sends finish sooner, and so avoid that cost.
  private static let controlDelay: Duration = .milliseconds(150)

  // MARK: Sending

  /// Sends `payload` to all `peers` concurrently through `DirectSend`, and returns the command's exit status.
  package func send(_ payload: Payload, to peers: [PeerQuery]) async throws -> ExitStatus {
    tasks.add { [self] in
      guard (try? await Task.sleep(for: Self.controlDelay)) != nil, controlSocket.value == nil else { return }
      await openControlSocket()
      // A `ferry pause` could not reach this command before the socket existed. Loading no records still
      // reads the stored pauses.
      try? await transfers.load(.unacknowledgedCancels) { _ in false }
      transfers.update { table in
        for row in table.rows.values where table.pauses.wish(for: row.record.flow.device) == .pause {
          table.apply(.paused, to: row)
        }
      }
    }
    return try await DirectSend(service: self).send(
      payload.applying(home.settings), to: try home.store.devices.expandingGroups(in: peers))
  }

  /// Stores sends for the command that watches the outbox, whether that command runs already or starts later.
  /// Returns the paths that no pattern excludes, and the devices that `peers` resolved to.
  package func queue(
    _ paths: [LocalPath], named name: String?, options: FolderOptions = FolderOptions(), to peers: [PeerQuery]
  ) async throws
    -> (paths: [LocalPath], devices: [Device])
  {
    var destinations: [Destination] = []
    for peer in try home.store.devices.expandingGroups(in: peers) {
      let found: Destination = try await resolver.resolve(peer, timeout: min(patience, KitLimits.lookUpTime))
      if !destinations.contains(where: { $0.device.id == found.device.id }) { destinations.append(found) }
    }
    let chosen: [LocalPath] = try await QueuedSends(home: home, report: events.report).add(
      paths, named: name, options: options, to: destinations)
    return (chosen, destinations.map(\.device))
  }

  /// Starts a send that another command has handed over, and returns without waiting for the result. A text
  /// for a trusted device waits for that device as long as the service runs.
  func startSending(_ handover: Handover, to device: Device) async throws {
    let destination = Destination(picked: device, in: home.store)
    try destination.checkNotBlocked()
    guard destination.isApproved else {
      throw FerryError(.refused, "\(destination.label) is not trusted. Pair with it first.")
    }
    try await directory.transport(for: device.id.kind).prepare()
    if case .text(let text) = handover, destination.device.isTrusted {
      let resource = try await Resource.text(text).scanned()
      tasks.add { _ = try? await AttendedSend(resource, to: destination, in: self, waitsForEver: true).run() }
    } else {
      try await handover.payload.checkSource()
      let peer = PeerQuery(picked: Sighting(device: device, addresses: []))
      tasks.add { _ = try? await self.send(handover.payload, to: [peer]) }
    }
  }

  // MARK: Pairing

  /// Makes this device and another device trust each other, once both users have confirmed the same code.
  ///
  /// If `query` is nil, the other device is the device that `choose` returns, or the first device that asks
  /// to pair.
  package func pair(with query: PeerQuery?, choosing choose: (@Sendable () async throws -> PeerQuery)? = nil)
    async throws -> Device
  {
    guard prompter != nil else {
      throw FerryError(
        .usage, "pairing needs a terminal to confirm the code. Without one, use `ferry trust`.")
    }
    pairingRequests.leaveToPairCommand()
    // If another command of this home is receiving, that command has the port and gets the requests to pair.
    let listens: Bool = try await !ControlClient(home).services().contains { $0.inbox != nil }
    if listens {
      try node.listen(preferring: home.settings.port)
      await presence.prepare()
      await openControlSocket()
      report(.ready(status))
      tasks.add { await self.router.run(receive: nil) }
    }
    guard let pairing = pairing() else { throw CancellationError() }
    return try await pairing.pair(with: query, choosing: choose)
  }

  /// Pairs with `device` on behalf of another command, whose user compares the code through `confirm`.
  func pair(with device: Device, confirm: @escaping PairingConversation.Confirm) async throws -> Device {
    try await pairing(asking: RemotePrompter(confirm: confirm)).pair(
      with: Destination(picked: device, in: home.store))
  }

  /// Returns a new `Pairing` that asks this command's user, or nil if the command has no prompter.
  func pairing() -> Pairing? { prompter.map(pairing(asking:)) }

  private func pairing(asking prompter: any Prompter) -> Pairing {
    Pairing(
      home: home, resolver: resolver, connections: connections, prompter: prompter, patience: patience,
      ownSocket: controlSocket.value?.name, report: events.report)
  }
}
