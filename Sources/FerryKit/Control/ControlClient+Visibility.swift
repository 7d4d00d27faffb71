import FerryHome
import NearbyPlatform

/// Requests about this device's visibility, and about other devices' requests to pair.
extension ControlClient {
  /// Returns the visibility on each network, and whether any running command listens for connections.
  package func visibility() async throws -> (report: VisibilityReport, isListening: Bool) {
    let listening: [ServiceStatus] = try await status().services.filter { $0.port != nil }
    guard listening.allSatisfy({ $0.visibility != nil }) else {
      throw FerryError(.failed, "the running service is from an earlier version of Ferry. Restart it.")
    }
    return (await home.visibilityReport(beside: listening), !listening.isEmpty)
  }

  /// Sets the visibility on the current networks, for `time` or, if that is nil, permanently. The running
  /// commands apply the change at once.
  package func setVisibility(_ level: Visibility, for time: Duration? = nil) async throws {
    let interfaces: [String] = home.settings.interfaces
    let networks: [NetworkVisibility] = try await visibility().report.networks.filter {
      interfaces.isEmpty || interfaces.contains($0.interface)
    }
    guard !networks.isEmpty else {
      throw FerryError(
        .failed,
        "Ferry is on no network through \(printable(interfaces.joined(separator: " or "))), so there is none to "
          + "remember this for. `ferry visibility` lists the networks.")
    }
    let end: Int64? = time.map { FileTime.now.seconds + Int64(($0 / .seconds(1)).rounded(.up)) }
    try await home.visibility.choose(level, on: networks.map(\.network), until: end)
    await announceChange()
  }

  /// Reports to every command of this home, including those that start later, that a user is present. That
  /// makes the device visible on networks without a chosen level. The call runs until cancelled.
  @Sendable package func attend() async throws {
    try await RunningCommands(home).meetEach { _, line in
      try? await ControlEndpoint.perform(.attend, on: line) { _, _ in }
    }
  }

  /// Declines the waiting requests to pair from `device`. Throws if there is no such request.
  package func declinePairing(with device: Device) async throws {
    for case .done(let names) in try await askAll(.declinePairing(device: device.id)).flatMap(\.replies)
    where !names.isEmpty { return }
    throw FerryError(.failed, "\(device.label) no longer asks to pair.")
  }
}
