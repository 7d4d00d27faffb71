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
    guard let pairing = pairing() else { throw CancellationError() }
    pairingRequests.leaveToPairCommand()
    await openControlSocket()
    tasks.add { await self.router.run(receive: nil) }
    return try await pairing.pair(with: query, choosing: nil)
  }

  /// Returns the reason why nothing will arrive in `inbox` any more: the offer was declined, or `sender` has
  /// stayed away for as long as the setting `timeout` allows.
  package func waitUntilHopeless(_ inbox: InboxService, from sender: Device) async throws -> FerryError {
    let isDeclined = Watched(false)
    return try await alongside {
      try await self.events.follow(startingWith: []) { events in
        for case .declined in events { isDeclined.set(true) }
      }
    } do: {
      try await race(
        {
          try await isDeclined.wait { $0 }
          // The sender disconnects once it has heard the answer.
          try await within(KitLimits.lastMessageTime) { try await inbox.connections.wait { $0 == 0 } }
          return FerryError(.refused, "nothing was received.")
        },
        {
          try await inbox.connections.waitUntilIdle(for: self.patience) { $0 == 0 }
          return FerryError(
            .unreachable,
            "\(sender.label) has gone, or cannot be reached. If it sends the same again, with a new code, "
              + "the transfer resumes.")
        })
    }
  }
}
