import FerryHome
import FerryKit

extension Context {
  /// Declines the requests to pair that `ferry decline` means. Returns whether that leaves nothing else to
  /// decline.
  ///
  /// An offer comes first where a word, or the lack of one, could mean either.
  func declinePairing(named word: String?, all: Bool, through client: ControlClient) async throws -> Bool {
    let status: StatusReport = try await client.status()
    let offers: [TransferStatus] = status.transfers.filter { $0.phase == .offered }
    var askers: [Device] = []
    for device in status.pairingRequests where !askers.contains(where: { $0.id == device.id }) {
      askers.append(device)
    }
    if let word {
      guard !offers.contains(where: { $0.id == word || $0.name == word }) else { return false }
      askers = try askers.one(matching: word).map { [$0] } ?? []
    } else if !all {
      guard offers.isEmpty else { return false }
      guard askers.count <= 1 else {
        throw FerryError(
          .usage,
          "several devices ask to pair: \(askers.map(\.label).joined(separator: ", ")). Name one, or use --all."
        )
      }
    }
    for device in askers {
      try await client.declinePairing(with: device)
      console.confirm(
        "Declined to pair with \(device.label).",
        json: ["event": "steered", "action": "decline", "name": device.name])
    }
    return !askers.isEmpty && (!all || offers.isEmpty)
  }
}
