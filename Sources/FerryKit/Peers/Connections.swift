import FerryHome
import NearbyPlatform

/// Makes this device's connections to others. Whoever gets one closes it.
package struct Connections: Sendable {
  let directory: PeerDirectory
  let report: @Sendable (Event) -> Void

  /// A connection to another Ferry for something other than a transfer.
  func call(_ destination: Destination, for purpose: Purpose, patience: Duration) async throws
    -> NativeConnection
  {
    let connection: any DeviceConnection = try await retrying(
      under: RetryPolicy(patience: patience, at: .now)
    ) {
      try await dial(destination, for: purpose, until: $0.deadline)
    } rest: {
      try await directory.rest(after: $0, for: $1, seeking: destination)
    }
    if let connection = connection as? NativeConnection { return connection }
    connection.close()
    throw FerryError(
      .usage,
      "\(destination.label) is not a Ferry. To trust it, run `ferry trust \(destination.device.id) --as NAME`."
    )
  }

  /// One round of dialling, which throws `Absence` if it fails or the deadline comes.
  func dial(_ destination: Destination, for purpose: Purpose, until deadline: ContinuousClock.Instant?)
    async throws -> any DeviceConnection
  {
    let round = DialRound(to: destination, for: purpose, directory: directory, report: report)
    guard let deadline else { return try await round.run() }
    return try await interruptible(round.run) {
      try await Task.sleep(until: deadline)
      return Absence(of: destination, despite: directory.reachability(of: destination), cause: nil)
    }
  }
}
