import FerryHome

/// A snapshot of everything that the window shows about one running command. `OverviewFeed` sends it, and
/// `OverviewWatch` receives it. Its size does not grow with the length of the queue.
package struct Overview: Sendable, Codable {
  /// The command's status, with only the first few rows of the backlog.
  package var report: StatusReport
  /// The nearby devices, followed by the other known devices. The list is empty unless the command receives.
  package var devices: [Sighting] = []
  package var pairingRequests: [PairingRequest] = []

  package var service: ServiceStatus? { report.services.first }
}
