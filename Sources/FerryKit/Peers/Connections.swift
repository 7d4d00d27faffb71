import FerryHome
import Nearby
import NearbyPlatform

/// Opens connections to other devices, for `Courier` and `Pairing`. It keeps no connection itself, so the
/// caller must close each connection that it gets.
package struct Connections: Sendable {
  let directory: PeerDirectory
  let report: @Sendable (Event) -> Void

  /// Connects to another Ferry for a purpose other than a transfer, retrying for up to `patience`. Throws if
  /// the device is not a Ferry.
  func connectToFerry(_ destination: Destination, for purpose: Purpose, patience: Duration) async throws
    -> NativeConnection
  {
    let connection: any DeviceConnection = try await retrying(
      under: RetryPolicy(patience: patience, at: .now)
    ) { policy in
      try await dial(destination, for: purpose, until: policy.deadline)
    } rest: { error, wait in
      try await directory.waitToRetry(after: error, for: wait, seeking: destination)
    }
    if let connection = connection as? NativeConnection { return connection }
    connection.close()
    throw FerryError(
      .usage,
      "\(destination.label) is not a Ferry. To trust it, run `ferry trust \(destination.device.id) --as NAME`."
    )
  }

  /// Runs one `DialRound`. Throws `DialFailure` if the device is not reached, or if `deadline` passes first.
  func dial(_ destination: Destination, for purpose: Purpose, until deadline: ContinuousClock.Instant?)
    async throws -> any DeviceConnection
  {
    do {
      return try await runRound(to: destination, for: purpose, until: deadline)
    } catch var failure as DialFailure {
      // An address that the user gave may be on this machine, and then needs no network.
      if (destination.address ?? destination.device.address) == nil, destination.device.id.kind == .native {
        failure.isolation = await directory.presence.isolation
      }
      throw failure
    }
  }

  private func runRound(
    to destination: Destination, for purpose: Purpose, until deadline: ContinuousClock.Instant?
  ) async throws -> any DeviceConnection {
    let round = DialRound(to: destination, for: purpose, directory: directory, report: report)
    guard let deadline else {
      let connection: any DeviceConnection = try await round.run()
      guard let native = connection as? NativeConnection,
        native.session.medium(to: native.peer) == Address.wormhole
      else { return connection }
      return DistantConnection(
        base: connection, destination: destination, directory: directory, report: report)
    }
    return try await interruptible(round.run) {
      try await Task.sleep(until: deadline)
      return DialFailure(of: destination, despite: directory.reachability(of: destination), cause: nil)
    }
  }
}
