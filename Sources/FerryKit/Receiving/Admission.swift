import FerryHome
import Nearby
import NearbyPlatform

/// The one rule for who may come in.
package enum Verdict: Equatable {
  case accept
  case ask
  /// With what to tell the device. That never says that it is blocked.
  case refuse(String)

  package init(on device: Device, under acceptance: Settings.Acceptance) {
    self =
      switch (device.standing, acceptance) {
      case (.blocked, _): .refuse("it does not accept transfers from this device")
      case (.trusted, _), (.stranger, .all): .accept
      case (.stranger, .ask): .ask
      case (.stranger, .trusted): .refuse("it accepts only trusted devices. Run `ferry pair` on both")
      }
  }
}

/// Decides offers, by whatever transport they come: by the `Verdict`, and where that is to ask, by asking.
final class Admission: Sendable {
  private struct Question {
    let sender: DeviceID
    let entries: OfferedEntries
  }

  private let home: Home
  private let report: @Sendable (Event) -> Void
  private let prompter: (any Prompter)?
  private let notifier: DesktopNotifier
  private let questions: Watched<[String: Question]> = Watched([:])

  init(
    home: Home, prompter: (any Prompter)?, notifier: DesktopNotifier,
    report: @escaping @Sendable (Event) -> Void
  ) {
    self.home = home
    self.report = report
    self.prompter = prompter
    self.notifier = notifier
  }

  /// The whole list of an offer that waits for an answer.
  func entries(of transfer: String) -> OfferedEntries? { questions.value[transfer]?.entries }

  /// Returns if the offer may go ahead. `transfer` stands for it meanwhile, and is ended if the user says no.
  ///
  /// A refusal is a `FerryError` whose message is for the sender. `NearbyError.Code.interrupted` means "later".
  func admit(_ offer: IncomingOffer, as transfer: TrackedTransfer, whenAsking: () async -> Void) async throws
  {
    let sender: Device = home.store.device(offer.sender.id, calling: offer.sender.name)
    switch Verdict(on: sender, under: home.settings.accept) {
    case .refuse(let reason):
      report(.detail("declined \"\(printable(offer.name))\" from \(sender.label): \(reason)"))
      throw FerryError(.refused, reason)
    case _ where offer.wasAccepted:
      break
    case .accept:
      transfer.announceOffer()
    case .ask:
      let own: TransferStatus = transfer.status
      guard enqueue(Question(sender: sender.id, entries: offer.entries), as: own.id) else {
        throw NearbyError(.interrupted, Postponement.tooManyOffers.rawValue)
      }
      defer { questions.update { $0[own.id] = nil } }
      // The question is about the whole offer, of which the transfer may be only the first item.
      transfer.state.update {
        $0.status.describe(printable(offer.name), total: offer.totalBytes, entryCount: offer.entries.count)
      }
      await whenAsking()
      try await ask(about: transfer, entries: offer.entries)
      transfer.state.update { $0.status.describe(own.name, total: own.total, entryCount: own.entryCount) }
    }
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
      // An answer to an earlier offer of the same first item does not cover this one.
      (state.status.phase, state.consent) = (.offered, nil)
      return .offer(state.status)
    }
    let offer: TransferStatus = tracked.status
    let size: String = offer.total.map { " (\(formattedSize($0)))" } ?? ""
    notifier.show(
      "Offer from \(offer.peer.label)", "\(offer.name)\(size). Answer with: ferry accept \(offer.id)")
    let consent: Consent?
    do {
      consent = try await within(KitLimits.offerTime) { try await self.answer(to: tracked, entries: entries) }
    } catch {
      await tracked.end(.cancelled("the offer was withdrawn"))
      throw error
    }
    tracked.state.update { $0.status.phase = .waiting }
    if consent == .accept { return }
    if consent == .block { await block(offer.peer) }
    await tracked.end(.declined(consent == nil ? "nobody answered in time" : "declined on this device"))
    throw FerryError(.refused, consent == nil ? "nobody there answered in time" : "its user said no")
  }

  private func answer(to tracked: TrackedTransfer, entries: OfferedEntries) async throws -> Consent {
    try await race(
      { try await tracked.state.first { tracked.isCancelled ? .decline : $0.consent } },
      {
        if let consent = await self.prompter?.decide(tracked.status, entries: entries) { return consent }
        try await untilCancelled()
      })
  }

  private func block(_ device: Device) async {
    guard device.id.kind != .anonymous else {
      return report(.warning("\(device.label) has no key, so it cannot be blocked"))
    }
    do {
      try await home.changeDevices { try await $0.block(device) }
    } catch {
      report(.warning("cannot block \(device.label): \(error)"))
    }
  }
}

extension TransferStatus {
  fileprivate mutating func describe(_ name: String, total: Int64?, entryCount: Int) {
    (self.name, self.total, self.entryCount) = (name, total, entryCount)
  }
}
