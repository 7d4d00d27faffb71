import FerryHome

/// All that a window shows of one running command. Its size does not grow with the queue's.
package struct Overview: Sendable, Codable {
  /// With the first few rows of the backlog.
  package var report: StatusReport
  /// The nearby devices, then the other known ones. Empty unless the command receives.
  package var devices: [Sighting] = []
  package var pairingRequests: [PairingRequest] = []

  package var service: ServiceStatus? { report.services.first }
}
