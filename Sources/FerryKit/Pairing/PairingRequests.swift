import FerryHome
import NearbyPlatform

/// Another device's request to pair, which waits for this device's user to compare a code.
package struct PairingRequest: Hashable, Sendable, Codable {
  package let id: String
  package let device: Device
}

/// Holds other devices' requests to pair until a user takes them up, on this command's terminal or through
/// `ferry pair`. `InvitationRouter` adds the requests, and `ControlServer` lets other commands answer them.
///
/// No code is derived before a user is present to see it, so a man in the middle cannot try codes unnoticed.
final class PairingRequests: Sendable {
  private struct Entry {
    let request: PairingRequest
    let conversation: PairingConversation
    /// Whether a user has begun to answer the request.
    var isTaken: Bool = false
  }

  private struct State {
    var entries: [Entry] = []
    /// The number of `ferry pair` commands that are watching the requests.
    var attendants: Int = 0
    var asksOnTerminal: Bool = true
    /// The earliest time at which another code may be derived.
    var nextCode: ContinuousClock.Instant = .now

    var waiting: [PairingRequest] { entries.filter { !$0.isTaken }.map(\.request) }
  }

  private let home: Home
  private let prompter: (any Prompter)?
  private let notifier: DesktopNotifier
  private let report: @Sendable (Event) -> Void
  private let state = Watched<State>(State())

  init(
    home: Home, prompter: (any Prompter)?, notifier: DesktopNotifier,
    report: @escaping @Sendable (Event) -> Void
  ) {
    self.home = home
    self.prompter = prompter
    self.notifier = notifier
    self.report = report
  }

  /// Stops asking about new requests on this terminal. `ferry pair` calls it, because that command takes up
  /// requests itself, one at a time.
  func leaveToPairCommand() { state.update { $0.asksOnTerminal = false } }

  var waiting: [PairingRequest] { state.value.waiting }
  var changes: AsyncStream<[PairingRequest]> { state.changes(of: \.waiting) }

  /// Holds the request of `conversation` until it is answered, is withdrawn or times out. It returns at once
  /// if too many requests are waiting.
  func host(_ conversation: PairingConversation) async {
    let request = PairingRequest(id: randomName(bytes: 4), device: conversation.device)
    let isAdmitted: Bool = state.update { state in
      guard state.entries.count < KitLimits.pairingRequests else { return false }
      state.entries.append(Entry(request: request, conversation: conversation))
      return true
    }
    guard isAdmitted else { return }
    let paired = Watched<Device?>(nil)
    try? await alongside(
      { paired.set(try await self.askOrNotify(request)) },
      do: {
        _ = try? await within(KitLimits.pairingTime) {
          try await race(conversation.listen) {
            try await self.state.wait { !$0.entries.contains { $0.request == request } }
          }
        }
        // The other device may disconnect as soon as it has this device's last message, while its key is
        // still being stored here.
        _ = try? await within(KitLimits.lastMessageTime) {
          try await self.state.wait { !$0.entries.contains { $0.request == request && $0.isTaken } }
        }
      })
    remove(request.id)
    guard let paired = paired.value, let prompter else { return }
    _ = await PairingFollowUp(home: home, prompter: prompter, report: report).setUp(
      paired, whoWas: request.device)
  }

  /// Calls `onChange` with the waiting requests, at once and after each change, until cancelled. Meanwhile
  /// new requests are not asked about on this terminal.
  func watch(_ onChange: ([PairingRequest]) async throws -> Void) async throws {
    state.update { $0.attendants += 1 }
    defer { state.update { $0.attendants -= 1 } }
    for await waiting in changes { try await onChange(waiting) }
  }

  /// Takes up the request `id` and compares its code through `confirm`. Returns the device, which is then
  /// trusted.
  func attend(_ id: String, confirm: @escaping PairingConversation.Confirm) async throws -> Device {
    let taken: (conversation: PairingConversation, start: ContinuousClock.Instant)? = state.update { state in
      guard let index = state.entries.firstIndex(where: { $0.request.id == id && !$0.isTaken }) else {
        return nil
      }
      state.entries[index].isTaken = true
      let start: ContinuousClock.Instant = max(state.nextCode, .now)
      state.nextCode = start + KitLimits.pairingInterval
      return (state.entries[index].conversation, start)
    }
    guard let taken else { throw FerryError(.failed, "the other device withdrew its request to pair.") }
    defer { remove(id) }
    try await Task.sleep(until: taken.start)
    let device: Device = try await taken.conversation.attend(confirm: confirm)
    report(.paired(device))
    return device
  }

  /// Declines the waiting requests of one device. Returns whether the device had any.
  func decline(from id: DeviceID) async -> Bool {
    let declined: [Entry] = state.update { state in
      let open: [Int] = state.entries.indices.filter {
        state.entries[$0].request.device.id == id && !state.entries[$0].isTaken
      }
      for index in open { state.entries[index].isTaken = true }
      return open.map { state.entries[$0] }
    }
    for entry in declined {
      await entry.conversation.decline()
      remove(entry.request.id)
    }
    return !declined.isEmpty
  }

  private func remove(_ id: String) { state.update { $0.entries.removeAll { $0.request.id == id } } }

  /// Asks about `request` on this terminal if that is allowed, and otherwise reports the request. Returns the
  /// device if it was paired on this terminal.
  private func askOrNotify(_ request: PairingRequest) async throws -> Device? {
    // Under `--accept trusted`, a stranger must not be able to cause a prompt or a notification.
    let mayInterrupt: Bool = home.settings.accept != .trusted
    guard state.value.attendants == 0 else { return nil }
    guard let prompter, prompter.isAttended, mayInterrupt, state.value.asksOnTerminal
    else {
      report(.pairingRequested(request.device))
      if mayInterrupt { notifier.show(.pairing(request)) }
      return nil
    }
    do {
      return try await attend(request.id) { await prompter.confirm(code: $0, with: request.device) }
    } catch let error as FerryError {
      report(.warning(error.message))
      return nil
    }
  }
}
