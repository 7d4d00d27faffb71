import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// The operations with one device that a code has introduced. The command does not listen on any network for
/// them: its caller passes the device's connections to `Node.adopt`.
extension Service {
  /// Pairs with the device of `query`, which dials this device at the same time. Both users compare the six
  /// digits, since a short code alone is too weak for lasting trust.
  package func pair(introducedTo query: PeerQuery) async throws -> Device {
    pairingRequests.leaveToPairCommand()
    // The socket comes first, because the pairing must know which requests are this command's own.
    await openControlSocket()
    guard let pairing = pairing() else { throw CancellationError() }
    tasks.add { await self.router.run(receive: nil) }
    return try await pairing.pair(with: query, choosing: nil)
  }

  /// Returns the reason why nothing will arrive in `inbox` any more: the offer was declined, `sender` has said
  /// that it `hasLeft`, or it has stayed away for as long as the setting `timeout` allows.
  ///
  /// It never returns once the transfer has an outcome, since the inbox then ends the command after its hook.
  package func waitUntilHopeless(_ inbox: InboxService, from sender: Device, hasLeft: Watched<Bool>)
    async throws
    -> FerryError
  {
    let isDeclined = Watched(false)
    try await alongside {
      try await self.events.follow(startingWith: []) { events in
        for case .declined in events { isDeclined.set(true) }
      }
    } do: {
      try await race(
        {
          try await race({ try await isDeclined.wait { $0 } }, { try await hasLeft.wait { $0 } })
          // The last messages are still on their way, until the sender disconnects.
          try await within(isDeclined.value ? KitLimits.lastMessageTime : nil) {
            try await inbox.connections.wait { $0 == 0 }
          }
        }, { try await inbox.connections.waitUntilIdle(for: self.patience) { $0 == 0 } })
    }
    if inbox.turn?.hasOutcome == true { try await untilCancelled() }
    if isDeclined.value { return FerryError(.refused, "nothing was received.") }
    return FerryError(
      hasLeft.value ? .failed : .unreachable,
      "\(sender.label) \(hasLeft.value ? "has stopped" : "cannot be reached"). If it sends the same again, with "
        + "a new code, the transfer resumes.")
  }

  /// Records how connections with `device` travel, as in "directly", for `ferry status`.
  package func noteRoute(_ route: String, to device: DeviceID) {
    transfers.parts.withLock { $0.routes[device] = route }
  }
}
