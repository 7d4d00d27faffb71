import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// Decides whether an incoming offer may proceed, for every transport. It applies the `Verdict`, and asks the
/// user when the verdict is `.ask`. `InboxService` owns it, and `ControlServer` passes in the answers from
/// other commands.
///
/// An answer applies only to the list of entries that the user was asked about.
final class Admission: Sendable {
  /// An offer that waits for the user's answer.
  private struct Question {
    let offer: TransferStatus
    let entries: OfferedEntries
    let visit: Visit?
    /// A number that is higher for a later offer, so that the user is asked about the oldest offer first.
    let number: Int64
    /// The answer from a steering command, or nil while there is none.
    var consent: Consent?
  }

  /// The error that makes a sender try again later, because too many offers are waiting.
  private static let busy = NearbyError(.interrupted, Postponement.tooManyOffers.rawValue)

  private let home: Home
  private let transfers: TransferRegistry
  private let prompter: (any Prompter)?
  private let notifier: DesktopNotifier
  /// The open questions, keyed by transfer ID.
  private let questions = Watched<[String: Question]>([:])
  /// A hash of the list of entries that the user was asked about under each ID. It keeps a late
  /// `ferry accept ID` from accepting a different list.
  private let listHashes = Locked<[TransferID: Int]>([:])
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

  /// Answers the waiting offers in `selection` that `action` applies to, and returns them. A cancel counts as
  /// a decline.
  func steer(_ action: SteeringAction, _ selection: QueueSelection) -> [TransferStatus] {
    let selected: [TransferStatus] = offers.filter { action.applies(to: $0) && selection.covers($0) }
    questions.update { questions in
      for offer in selected { questions[offer.id]?.consent = action == .accept ? .accept : .decline }
    }
    return selected
  }

  /// Returns all entries of the waiting offer with the ID `transfer`, or nil if no such offer waits.
  func entries(of transfer: String) -> OfferedEntries? { questions.value[transfer]?.entries }

  /// Accepts a visitor's waiting offer and all later offers of the same visit. Returns false if `transfer` is
  /// not the ID of such an offer.
  func acceptVisit(of transfer: String) -> Bool {
    guard let visit = questions.value[transfer]?.visit else { return false }
    visit.isAccepted.set(true)
    return true
  }

  /// Checks one item against its sender's rules. Returns nil if the item is allowed. Otherwise it records the
  /// item as declined and returns the reason. `size` is nil for a stream.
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

  /// Checks each item of a Ferry's offer against the sender's rules, and returns the reason for each refused
  /// item. Items are checked separately, so that an oversized item does not block the rest. A text is never
  /// refused here.
  func screen(_ offer: ResourceOffer, from sender: Device) async -> [ResourceID: String] {
    var refusals: [ResourceID: String] = [:]
    // A text is exempt, because its size is not known yet and it has a small size limit of its own.
    guard sender.rules.maxSize != nil || offer.isUpdate, offer.kind != .text else { return refusals }
    for item in offer.items {
      refusals[item.id] = await screen(
        itemNamed: item.name, size: item.totalBytes, isUpdate: offer.isUpdate, from: sender)
    }
    return refusals
  }

  /// Decides `offer`, asking the user if necessary, and returns the permit under which it may proceed. The
  /// question uses `id`, unless that ID was used for another list. `whenAsking` runs just before the user is
  /// asked.
  ///
  /// A refusal or a decline is thrown as a `FerryError` whose message is meant for the sender. A
  /// `NearbyError` with the code `interrupted` means that the sender should try again later.
  func admit(_ offer: IncomingOffer, as id: TransferID, whenAsking: () async -> Void) async throws -> Permit {
    let sender: Device = home.store.device(offer.sender.id, calling: offer.sender.name)
    let hasConsent: Bool = offer.wasAccepted || offer.visit?.isAccepted.value == true
    switch Verdict(on: sender, under: home.settings.accept) {
    case .refuse(let reason):
      throw refusal(of: offer, because: reason)
    case .ask where !hasConsent:
      let asked: TransferID = try await limitingStrangers(for: offer, from: sender) {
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

  /// Runs `ask`, subject to the limits of `StrangerQuestions` if `sender` is not trusted.
  private func limitingStrangers(
    for offer: IncomingOffer, from sender: Device, _ ask: () async throws -> TransferID
  )
    async throws -> TransferID
  {
    guard !sender.isTrusted else { return try await ask() }
    switch strangers.withLock({ $0.begin(for: sender.id, isFromPage: offer.isFromPage, at: .now) }) {
    case .soon:
      try await Task.sleep(for: KitLimits.pauseAfterWithdrawal)
      return try await limitingStrangers(for: offer, from: sender, ask)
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

  /// Queues a question about `offer` and waits until the user accepts it. Returns the ID under which the user
  /// was asked.
  private func ask(
    about offer: IncomingOffer, from sender: Device, as id: TransferID, whenAsking: () async -> Void
  ) async throws -> TransferID {
    let asked: TransferID = reserve(id, for: offer) ? id : .random
    var status = TransferStatus(
      id: asked.description, direction: .incoming, name: printable(offer.name), peer: sender,
      total: offer.totalBytes)
    status.entryCount = offer.entries.count
    status.fileCount = offer.entries.count { $0.kind != .folder }
    status.movesAside = offer.movesAside
    status.phase = .offered
    let question = Question(
      offer: status, entries: offer.entries, visit: offer.visit, number: transfers.update { $0.nextSerial() })
    guard enqueue(question) else { throw Self.busy }
    await whenAsking()
    try await requireConsent(to: question, as: asked)
    // If the question had another ID, `id` stays bound to the list that was first shown under it.
    if asked == id { listHashes.withLock { $0[id] = nil } } else { transfers.report(.interrupted(status)) }
    return asked
  }

  /// Binds `id` to the offer's list of entries, so that an answer under that ID fits only that list. Returns
  /// false if `id` is bound to another list, has an open question, or cannot be bound because too many IDs
  /// are.
  private func reserve(_ id: TransferID, for offer: IncomingOffer) -> Bool {
    // `Hasher` is seeded at random in each process, so a sender cannot construct two lists with the same
    // hash.
    var hasher = Hasher()
    hasher.combine(offer.totalBytes)
    hasher.combine(offer.isUpdate)
    for entry in offer.entries { hasher.combine(entry) }
    let listHash: Int = hasher.finalize()
    let isSameList: Bool = listHashes.withLock { listHashes in
      if listHashes[id] == nil, listHashes.count < KitLimits.askedLists { listHashes[id] = listHash }
      return listHashes[id] == listHash
    }
    return isSameList && questions.value[id.description] == nil
  }

  /// Adds `question` to those that wait for the user's answer. Returns false if its ID is in use, if too many
  /// offers or entries are waiting, or if too many offers of its device are.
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

  /// Shows `question` and returns once the user accepts. Any other outcome is written to the history and
  /// thrown.
  private func requireConsent(to question: Question, as id: TransferID) async throws {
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

  /// Returns the first answer from any source: a steering command, consent to the whole visit, a change of
  /// trust, or the terminal.
  private func answer(to question: Question) async throws -> Consent {
    try await race(
      { try await self.questions.first { $0[question.offer.id]?.consent } },
      {
        guard let visit = question.visit else { try await untilCancelled() }
        return try await visit.isAccepted.first { $0 ? .accept : nil }
      },
      { [home] in
        // Trusting or blocking the sender, or removing its `--ask` rule, also answers the question.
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
      transfers.report(.warning("\(device.label) has no key, so it cannot be blocked"))
      return
    }
    do {
      try await home.changeDevices { try await $0.block(device) }
    } catch {
      transfers.report(.warning("cannot block \(device.label): \(error)"))
    }
  }
}
