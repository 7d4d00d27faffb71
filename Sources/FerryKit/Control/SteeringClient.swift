import FerryHome
import NearbyPlatform

/// Works out which transfers a steering command means, and has their owners do it.
struct SteeringClient {
  let action: SteeringAction
  let endpoints: [ControlEndpoint]
  /// The records that no running command has.
  let stored: StoredQueue
  let report: StatusReport

  /// `missed` is told of each word that meant nothing.
  func steer(_ selection: QueueSelection, missed: (FerryError) -> Void) async throws -> [Steered] {
    guard case .names(let words) = selection else {
      let steered: [Steered] = try await send(action, selection)
      let wasPaused: Bool =
        report.isPaused
        || report.pausedDevices.contains { selection.covers(Flow(device: $0.id, direction: .outgoing)) }
      return action == .resume && steered.isEmpty && !wasPaused ? try await send(.retry, selection) : steered
    }
    let candidates = CandidateList(in: report, for: action)
    guard !words.isEmpty else { return try await steerWithoutOperand(among: candidates) }
    let meanings: [[String]] = try words.map { try candidates.choose($0).map(\.id) }
    var seen: Set<String> = []
    let steered: [Steered] = try await send(
      action, .names(meanings.joined().filter { seen.insert($0).inserted }))
    let done = Set<String>(steered.map(\.id))
    for (word, ids) in zip(words, meanings) where done.isDisjoint(with: ids) {
      missed(candidates.complaint(about: word))
    }
    return steered
  }

  private func steerWithoutOperand(among candidates: CandidateList) async throws -> [Steered] {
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
    let steered: [Steered] = try await send(action, .names(ids))
    guard !steered.isEmpty else { throw candidates.complaint(about: first) }
    return steered
  }

  private func send(_ action: SteeringAction, _ selection: QueueSelection) async throws -> [Steered] {
    var steered: [Steered] = []
    for endpoint in endpoints {
      let replies: [ControlReply] = try await endpoint.ask(
        .steer(action: action, selection: selection), within: ControlClient.listingTime)
      for case .steered(let transfers) in replies { steered += transfers }
    }
    return steered + (try await stored.registry.steer(action, selection, waits: false)).map(Steered.init)
  }
}
