import FerryHome
import NearbyPlatform

/// A device that waits for this one's user to compare a code with it.
struct PairingRequest: Hashable, Sendable, Codable {
  let id: String
  let device: Device
}

/// Holds other devices' requests to pair until a user takes one up: on this terminal, or through `ferry pair`.
///
/// No code is made before a user is there to see it, so a relay cannot try codes unnoticed.
final class PairingRequests: Sendable {
  private struct Entry {
    let request: PairingRequest
    let talk: PairingConversation
    var isTaken: Bool = false
  }

  private struct State {
    var entries: [Entry] = []
    /// How many `ferry pair` commands are watching.
    var attendants: Int = 0
    var nextCode: ContinuousClock.Instant = .now

    var waiting: [PairingRequest] { entries.filter { !$0.isTaken }.map(\.request) }
  }

  private let service: Service.Parts
  private let state: Watched<State> = Watched(State())

  init(_ service: Service.Parts) { self.service = service }

  var waiting: [PairingRequest] { state.value.waiting }

  /// Keeps one request open until it is settled, withdrawn or too old.
  func host(_ call: Call) async {
    let talk: PairingConversation = PairingConversation(call, in: service)
    let request: PairingRequest = PairingRequest(id: randomName(bytes: 4), device: talk.device)
    let isAdmitted: Bool = state.update { state in
      guard state.entries.count < KitLimits.pairingRequests else { return false }
      state.entries.append(Entry(request: request, talk: talk))
      return true
    }
    guard isAdmitted else { return }
    defer { remove(request.id) }
    try? await alongside(
      { try await self.bringToAttention(request) },
      do: {
        _ = try? await within(KitLimits.pairingTime) {
          try await race(talk.listen) {
            try await self.state.wait { !$0.entries.contains { $0.request == request } }
          }
        }
        // The other side may leave as soon as it has our last word, while we are still storing its key.
        _ = try? await within(KitLimits.farewellTime) {
          try await self.state.wait { !$0.entries.contains { $0.request == request && $0.isTaken } }
        }
      })
  }

  /// Passes on the waiting requests, now and after each change, until cancelled. Meanwhile this terminal is not asked.
  func watch(_ tell: ([PairingRequest]) async throws -> Void) async throws {
    state.update { $0.attendants += 1 }
    defer { state.update { $0.attendants -= 1 } }
    var told: [PairingRequest]?
    while true {
      let waiting: [PairingRequest] = try await state.first { $0.waiting == told ? nil : $0.waiting }
      told = waiting
      try await tell(waiting)
    }
  }

  func attend(_ id: String, confirm: @escaping PairingConversation.Confirm) async throws -> Device {
    let taken: (talk: PairingConversation, start: ContinuousClock.Instant)? = state.update { state in
      guard let index = state.entries.firstIndex(where: { $0.request.id == id && !$0.isTaken }) else {
        return nil
      }
      state.entries[index].isTaken = true
      let start: ContinuousClock.Instant = max(state.nextCode, .now)
      state.nextCode = start + KitLimits.pairingInterval
      return (state.entries[index].talk, start)
    }
    guard let taken else { throw FerryError(.failed, "the other device withdrew its request to pair.") }
    defer { remove(id) }
    try await Task.sleep(until: taken.start)
    let device: Device = try await taken.talk.attend(confirm: confirm)
    service.report(.paired(device))
    return device
  }

  private func remove(_ id: String) { state.update { $0.entries.removeAll { $0.request.id == id } } }

  private func bringToAttention(_ request: PairingRequest) async throws {
    // Under `--accept trusted` a stranger may not put questions on the user's screen.
    let mayInterrupt: Bool = service.home.settings.accept != .trusted
    guard state.value.attendants == 0 else { return }
    guard let prompter = service.prompter, prompter.isAttended, mayInterrupt, !service.isPairingCommand.value
    else {
      service.report(.pairingRequested(request.device))
      if mayInterrupt { service.notifier.show("\(request.device.label) asks to pair", "Run: ferry pair") }
      return
    }
    do {
      _ = try await attend(request.id) { [service] in
        await service.confirm($0, with: request.device, by: prompter)
      }
    } catch let error as FerryError {
      service.report(.warning(error.message))
    }
  }
}

extension Service.Parts {
  func confirm(_ code: String, with device: Device, by prompter: any Prompter) async -> Bool {
    report(.pairingCode(device, code: code))
    return await prompter.confirm(code: code, with: device)
  }
}
