import FerryHome
import Nearby
import NearbyBluetooth
import NearbyPlatform

/// A connection through a wormhole, which closes once its device answers on a shared network. The courier
/// then dials again, reaches the device nearby, and resumes.
///
/// `Connections` makes it only for the service's own queues, whose items can all resume.
struct DistantConnection: WrappedConnection {
  /// How long the connection is used before each search for a nearer one. Items then make progress even if
  /// the wormhole keeps winning against a slow network.
  private static let leastUse: Duration = .seconds(2)

  let base: any DeviceConnection
  let destination: Destination
  let directory: PeerDirectory
  let report: @Sendable (Event) -> Void

  func waitUntilOver() async {
    await alongside {
      guard (try? await waitUntilNearby()) != nil else { return }
      report(.notice("\(destination.label) is nearby again, so the servers are no longer used."))
      close()
    } do: {
      await base.waitUntilOver()
    }
  }

  /// Returns once the device has proved its key at a nearby address. Anyone can advertise its ID.
  private func waitUntilNearby() async throws {
    directory.startFinding(destination)
    while true {
      try await Task.sleep(for: Self.leastUse)
      let known: PeerDirectory.Reachability = directory.reachability(of: destination)
      // Bluetooth is slower than a wormhole.
      let addresses: [String] = known.addresses.filter { !Address.isBluetooth($0) }
      if !addresses.isEmpty,
        let probe = try? await directory.transport(for: .native).connect(
          to: addresses, expecting: device.id, for: .probe)
      {
        probe.close()
        return
      }
      try await directory.wait { directory.reachability(of: destination) != known }
    }
  }
}
