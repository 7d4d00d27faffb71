import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Decides offers, by whatever transport they come: by the `Verdict`, and where that is to ask, by asking.
final class Admission: Sendable {
  private struct Question {
    let offer: TransferStatus
    let entries: OfferedEntries
    let visit: Visit?
    let number: Int64
    var consent: Consent?
  }

  private static let busy = NearbyError(.interrupted, Postponement.tooManyOffers.rawValue)

  private let home: Home
  private let transfers: TransferRegistry
  private let prompter: (any Prompter)?
  private let notifier: DesktopNotifier
  private let questions = Watched<[String: Question]>([:])
  /// A digest of the list that each ID was asked about, so that a late yes is never taken for another list's.
  private let listings = Locked<[TransferID: Int]>([:])
  private let strangers = Locked(StrangerQuestions())

  init(
    home: Home, prompter: (any Prompter)?, notifier: DesktopNotifier,
    transfers: TransferRegistry
  ) {
    self.home = home
    self.transfers = transfers
    self.prompter = prompter
    self.notifier = notifier
  }

  /// The offers that wait for an answer, oldest first.
  var offers: [TransferStatus] {
    questions.value.values.filter { $0.consent == nil }.sorted { $0.number < $1.number }.map(\.offer)
  }

  /// Returns the offers that the command answered. A cancel declines.
  func steer(_ action: SteeringAction, _ selection: QueueSelection) -> [TransferStatus] {
    let meant: [TransferStatus] = offers.filter { action.applies(to: $0) && selection.covers($0) }
    questions.update { questions in
      for offer in meant { questions[offer.id]?.consent = action == .accept ? .accept : .decline }
    }
    return meant
  }

  /// The whole list of an offer that waits for an answer.
  func entries(of transfer: String) -> OfferedEntries? { questions.value[transfer]?.entries }

  /// Accepts a visitor's offer and the rest of its visit. False unless such an offer waits for an answer.
  func acceptVisit(of transfer: String) -> Bool {
    guard let visit = questions.value[transfer]?.visit else { return false }
    visit.isAccepted.set(true)
    return true
  }

  /// Why a rule turns one item down, if it does. The item is then recorded as declined. A stream has no `size`.
  func screen(
    itemNamed name: @autoclosure () -> String, size: Int64?, isUpdate: Bool = false, from sender: Device
  ) async -> String? {
    guard case .refuse(let reason) = Verdict(on: sender, to: .send(size: size, isUpdate: isUpdate)) else {
      return nil
    }
    let id: TransferID = .random
    let status = TransferStatus(
      id: id.description, direction: .incoming, name: printable(name()), peer: sender, total: size)
    transfers.report(.offer(status))
    await transfers.log(status, as: id, .declined(reason))
    return reason
  }

  /// The same for each item of a Ferry's offer, so that one which is too large holds up no other.
  func screen(_ offer: ResourceOffer, from sender: Device) async -> [ResourceID: String] {
    var refusals: [ResourceID: String] = [:]
    // A text has no size yet, and a small bound of its own.
    guard sender.rules.maxSize != nil || offer.isUpdate, offer.kind != .text else { return refusals }
    for item in offer.items {
      refusals[item.id] = await screen(
        itemNamed: item.name, size: item.totalBytes, isUpdate: offer.isUpdate, from: sender)
    }
    return refusals
  }

  /// Returns if the offer may go ahead. A person is asked under `id` if that can be.
  ///
  /// A refusal is a `FerryError` whose message is for the sender. `NearbyError.Code.interrupted` means "later".
  func admit(_ offer: IncomingOffer, as id: TransferID, whenAsking: () async -> Void) async throws -> Permit {
    let sender: Device = home.store.device(offer.sender.id, calling: offer.sender.name)
    let hasConsent: Bool = offer.wasAccepted || offer.visit?.isAccepted.value == true
    switch Verdict(on: sender, under: home.settings.accept) {
    case .refuse(let reason):
      throw refusal(of: offer, because: reason)
    case .ask where !hasConsent:
      let asked: TransferID = try await inTurn(for: offer, from: sender) {
        try await ask(about: offer, from: sender, as: id, whenAsking: whenAsking)
      }
      return Permit(
        sender: home.store.device(sender.id, calling: sender.name), hasConsent: true,
        isUpdate: offer.isUpdate, question: asked)
    case .accept, .ask:
      return Permit(sender: sender, hasConsent: hasConsent, isUpdate: offer.isUpdate)
    }
  }

  private func refusal(of offer: IncomingOffer, because reason: String) -> FerryError {
    transfers.report(.detail("declined \"\(printable(offer.name))\" from \(offer.sender.label): \(reason)"))
    return FerryError(.refused, reason)
  }

  /// Holds a stranger's question to the budget that all of them share.
  private func inTurn(for offer: IncomingOffer, from sender: Device, _ ask: () async throws -> TransferID)
    async throws -> TransferID
  {
    guard !sender.isTrusted else { return try await ask() }
    switch strangers.withLock({ $0.begin(for: sender.id, isFromPage: offer.isFromPage, at: .now) }) {
    case .soon:
      try await Task.sleep(for: KitLimits.pauseAfterWithdrawal)
      return try await inTurn(for: offer, from: sender, ask)
    case .later: throw Self.busy
    case .quiet: throw refusal(of: offer, because: "it has just declined this device. Try again in a minute")
    case .now: break
    }
    var ending: StrangerQuestions.Ending = .accepted
    defer { strangers.withLock { $0.end(for: sender.id, as: ending, at: .now) } }
    do {
      return try await ask()
    } catch {
      ending = error is FerryError ? .declined : .withdrawn
      throw error
    }
  }

  private func ask(
    about offer: IncomingOffer, from sender: Device, as id: TransferID, whenAsking: () async -> Void
  ) async throws -> TransferID {
    let asked: TransferID = isFree(id, for: offer) ? id : .random
    var status = TransferStatus(
      id: asked.description, direction: .incoming, name: printable(offer.name), peer: sender,
      total: offer.totalBytes)
    status.entryCount = offer.entries.count
    status.fileCount = offer.entries.count { $0.kind != .folder }
    status.movesAside = offer.movesAside
    status.phase = .offered
    let question = Question(
      offer: status, entries: offer.entries, visit: offer.visit, number: transfers.update { $0.count() })
    guard enqueue(question) else { throw Self.busy }
    await whenAsking()
    try await ask(question, as: asked)
    listings.withLock { $0[id] = nil }
    if asked != id { transfers.report(.interrupted(status)) }
    return asked
  }

  private func isFree(_ id: TransferID, for offer: IncomingOffer) -> Bool {
    // The hasher is keyed at random for each process, so a sender cannot make two lists agree.
    var hasher = Hasher()
    hasher.combine(offer.totalBytes)
    hasher.combine(offer.isUpdate)
    for entry in offer.entries { hasher.combine(entry) }
    let listing: Int = hasher.finalize()
    return listings.withLock { listings in
      if listings[id] == nil, listings.count < KitLimits.askedLists { listings[id] = listing }
      return listings[id] == listing
    } && questions.value[id.description] == nil
  }

  private func enqueue(_ question: Question) -> Bool {
    questions.update { questions in
      let held: Int = questions.values.reduce(question.entries.count) { $0 + $1.entries.count }
      guard questions.count < KitLimits.pendingOffers, questions.isEmpty || held <= KitLimits.pendingEntries,
        questions.values.count(where: { $0.offer.peer.id == question.offer.peer.id })
          < KitLimits.pendingOffersPerDevice,
        questions[question.offer.id] == nil
      else { return false }
      questions[question.offer.id] = question
      return true
    }
  }

  private func ask(_ question: Question, as id: TransferID) async throws {
    let offer: TransferStatus = question.offer
    transfers.report(.offer(offer))
    notifier.show(.offer(offer))
    let consent: Consent?
    do {
      defer { questions.update { $0[offer.id] = nil } }
      consent = try await within(KitLimits.offerTime) { try await self.answer(to: question) }
    } catch {
      await transfers.log(offer, as: id, .cancelled("the offer was withdrawn"))
      throw error
    }
    if consent == .acceptVisit { question.visit?.isAccepted.set(true) }
    if consent == .accept || consent == .acceptVisit { return }
    if consent == .block { await block(offer.peer) }
    await transfers.log(
      offer, as: id, .declined(consent == nil ? "nobody answered in time" : "declined on this device"))
    throw FerryError(.refused, consent == nil ? "nobody there answered in time" : "its user said no")
  }

  private func answer(to question: Question) async throws -> Consent {
    try await race(
      { try await self.questions.first { $0[question.offer.id]?.consent } },
      {
        guard let visit = question.visit else { try await untilCancelled() }
        return try await visit.isAccepted.first { $0 ? .accept : nil }
      },
      { [home] in
        // Trusting or blocking the sender, or clearing its rule, is an answer too.
        try await home.store.known.first { _ in
          switch Verdict(
            on: home.store.device(question.offer.peer.id, calling: ""), under: home.settings.accept)
          {
          case .accept: .accept
          case .refuse: .decline
          case .ask: nil
          }
        }
      },
      {
        if let consent = await self.prompter?.decide(question.offer, entries: question.entries) {
          return consent
        }
        try await untilCancelled()
      })
  }

  private func block(_ device: Device) async {
    guard device.id.abilities.hasKey else {
      return transfers.report(.warning("\(device.label) has no key, so it cannot be blocked"))
    }
    do {
      try await home.changeDevices { try await $0.block(device) }
    } catch {
      transfers.report(.warning("cannot block \(device.label): \(error)"))
    }
  }
}
