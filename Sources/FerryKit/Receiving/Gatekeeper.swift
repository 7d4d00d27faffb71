import FerryHome
import NearbyPlatform

extension Settings.Acceptance {
  /// What to tell a device that is turned away without a question. It does not say that it is blocked.
  func refusal(of device: Device, isAuthorized: Bool = false) -> String? {
    if device.standing == .blocked { return "it does not accept transfers from this device" }
    guard self == .trusted, !device.isTrusted, !isAuthorized else { return nil }
    return "it accepts only trusted devices. Run `ferry pair` on both"
  }
}

/// Decides offers: by the rules where they settle it, and otherwise by asking the user.
final class Gatekeeper: Sendable {
  private struct Question {
    let sender: DeviceID
    let entries: OfferedEntries
  }

  private let service: Service.Parts
  private let questions: Watched<[String: Question]> = Watched([:])

  init(_ service: Service.Parts) { self.service = service }

  /// The whole list of an offer that waits for an answer.
  func entries(of transfer: String) -> OfferedEntries? { questions.value[transfer]?.entries }

  /// Registers an offer that may go ahead. A refusal is a `FerryError` whose message is for the sender.
  func admit(_ offer: IncomingOffer, isResumed: Bool = false) async throws -> TrackedTransfer {
    let acceptance: Settings.Acceptance = service.home.settings.accept
    let sender: Device = service.home.store.device(offer.sender.id, calling: offer.sender.name)
    if let refusal = acceptance.refusal(of: sender, isAuthorized: offer.isAuthorized) {
      service.report(.detail("declined \"\(printable(offer.name))\" from \(sender.label): \(refusal)"))
      throw FerryError(.refused, refusal)
    }
    let tracked: TrackedTransfer = service.transfers.begin(
      .incoming, name: offer.name, peer: sender, total: offer.totalBytes, entryCount: offer.entries.count)
    if sender.isTrusted || offer.isAuthorized || acceptance == .all {
      if !isResumed { tracked.change { .offer($0.status) } }
      return tracked
    }
    guard enqueue(Question(sender: sender.id, entries: offer.entries), as: tracked.status.id) else {
      tracked.endInterrupted()
      throw FerryError(.refused, "too many offers are waiting for an answer there")
    }
    defer { questions.update { $0[tracked.status.id] = nil } }
    try await ask(about: tracked, entries: offer.entries)
    return tracked
  }

  private func enqueue(_ question: Question, as id: String) -> Bool {
    questions.update { questions in
      let held: Int = questions.values.reduce(question.entries.count) { $0 + $1.entries.count }
      guard questions.count < KitLimits.pendingOffers, questions.isEmpty || held <= KitLimits.pendingEntries,
        questions.values.count(where: { $0.sender == question.sender }) < KitLimits.pendingOffersPerDevice
      else { return false }
      questions[id] = question
      return true
    }
  }

  private func ask(about tracked: TrackedTransfer, entries: OfferedEntries) async throws {
    tracked.change { state in
      state.status.phase = .offered
      return .offer(state.status)
    }
    let offer: TransferStatus = tracked.status
    let size: String = offer.total.map { " (\(formattedSize($0)))" } ?? ""
    service.notifier.show(
      "Offer from \(offer.peer.label)", "\(offer.name)\(size). Answer with: ferry accept \(offer.id)")
    let consent: Consent?
    do {
      consent = try await within(KitLimits.offerTime) { try await self.answer(to: tracked, entries: entries) }
    } catch {
      await tracked.endCancelled("the offer was withdrawn")
      throw error
    }
    tracked.state.update { $0.status.phase = .waiting }
    if consent == .accept { return }
    if consent == .block { await block(offer.peer) }
    await tracked.endDeclined(consent == nil ? "nobody answered in time" : "declined on this device")
    throw FerryError(.refused, consent == nil ? "nobody there answered in time" : "its user said no")
  }

  private func answer(to tracked: TrackedTransfer, entries: OfferedEntries) async throws -> Consent {
    try await race(
      { try await tracked.state.first { $0.cancellation == nil ? $0.consent : .decline } },
      {
        if let consent = await self.service.prompter?.decide(tracked.status, entries: entries) {
          return consent
        }
        try await untilCancelled()
      })
  }

  private func block(_ device: Device) async {
    guard device.id.kind != .anonymous else {
      return service.report(.warning("\(device.label) has no key, so it cannot be blocked"))
    }
    do {
      try await service.home.store.block(device)
      await ControlClient(service.home).announceDeviceChange()
    } catch {
      service.report(.warning("cannot block \(device.label): \(error)"))
    }
  }
}
