import FerryHome
import NearbyPlatform

/// Resolves the operands of one steering command to transfers, and applies the action in the running commands
/// and in the stored queue. `ControlClient.steer` creates it while holding the home's queue lock, so no
/// record changes its owner meanwhile.
struct SteeringClient {
  let action: SteeringAction
  let endpoints: [ControlEndpoint]
  /// The stored records that no running command has loaded.
  let stored: StoredQueue
  let report: StatusReport

  /// Applies the action to `selection`, and returns the transfers that changed. `missed` receives an error
  /// for each operand that changed nothing.
  func steer(_ selection: QueueSelection, missed: (FerryError) -> Void) async throws -> [SteeredTransfer] {
    guard case .names(let operands) = selection else {
      let steered: [SteeredTransfer] = try await send(action, selection)
      let wasPaused: Bool =
        report.isPaused
        || report.pausedDevices.contains { selection.covers(Flow(device: $0.id, direction: .outgoing)) }
      guard action == .resume, steered.isEmpty, !wasPaused else { return steered }
      return try await send(.retry, selection)
    }
    let candidates = CandidateList(in: report, for: action)
    guard !operands.isEmpty else { return try await steerWithoutOperand(among: candidates) }
    let idsByOperand: [[String]] = try operands.map { try candidates.choose($0).map(\.id) }
    var seen: Set<String> = []
    let steered: [SteeredTransfer] = try await send(
      action, .names(idsByOperand.joined().filter { seen.insert($0).inserted }))
    let done = Set<String>(steered.map(\.id))
    for (operand, ids) in zip(operands, idsByOperand) where done.isDisjoint(with: ids) {
      missed(candidates.complaint(about: operand))
    }
    return steered
  }

  /// Applies the action to the only transfer that it fits. A resume first tries the paused queues, and then
  /// the items that wait for the user's confirmation.
  private func steerWithoutOperand(among candidates: CandidateList) async throws -> [SteeredTransfer] {
    if action == .resume, report.isPaused || !report.pausedDevices.isEmpty {
      return try await send(action, .all)
    }
    let unconfirmed: [String] = action == .resume ? report.backlog.filter(\.isUnconfirmed).map(\.id) : []
    let ids: [String] = unconfirmed.isEmpty ? try candidates.choose(nil).map(\.id) : unconfirmed
    guard let first = ids.first else {
      let hint: String =
        action == .accept && !report.pairingRequests.isEmpty ? " To pair, run `ferry pair`." : ""
      throw endpoints.isEmpty
        ? ControlClient.nothingRuns : FerryError(.failed, "there is nothing to \(action.verb).\(hint)")
    }
    let steered: [SteeredTransfer] = try await send(action, .names(ids))
    guard !steered.isEmpty else { throw candidates.complaint(about: first) }
    return steered
  }

  private func send(_ action: SteeringAction, _ selection: QueueSelection) async throws -> [SteeredTransfer] {
    var steered: [SteeredTransfer] = []
    for endpoint in endpoints {
      let replies: [ControlReply] = try await endpoint.ask(
        .steer(action: action, selection: selection), within: ControlClient.listingTime)
      for case .steered(let transfers) in replies { steered += transfers }
    }
    return steered
      + (try await stored.registry.steer(action, selection, waits: false)).map(SteeredTransfer.init)
  }
}
