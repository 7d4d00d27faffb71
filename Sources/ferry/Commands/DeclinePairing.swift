import FerryHome
import FerryKit

extension Context {
  /// Declines the pairing requests that the operand `word` or the flag `--all` of `ferry decline` selects.
  /// Returns true if the command is finished, and false if it should go on to decline offers.
  ///
  /// If the arguments could mean either an offer or a pairing request, they mean the offer.
  func declinePairing(named word: String?, all: Bool, through client: ControlClient) async throws -> Bool {
    let status: StatusReport = try await client.status()
    let offers: [TransferStatus] = status.transfers.filter { $0.phase == .offered }
    var requesters: [Device] = []
    for device in status.pairingRequests where !requesters.contains(where: { $0.id == device.id }) {
      requesters.append(device)
    }
    if let word {
      guard !offers.contains(where: { $0.id == word || $0.name == word }) else { return false }
      requesters = try requesters.one(matching: word).map { [$0] } ?? []
    } else if !all {
      guard offers.isEmpty else { return false }
      guard requesters.count <= 1 else {
        throw FerryError(
          .usage,
          "several devices ask to pair: \(requesters.map(\.label).joined(separator: ", ")). Name one, or use --all."
        )
      }
    }
    for device in requesters {
      try await client.declinePairing(with: device)
      console.confirm(
        "Declined to pair with \(device.label).",
        json: ["event": "steered", "action": "decline", "name": device.name])
    }
    return !requesters.isEmpty && (!all || offers.isEmpty)
  }
}
