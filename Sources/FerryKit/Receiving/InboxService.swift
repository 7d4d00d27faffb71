import FerryHome
import NearbyPlatform
import NearbyResources

/// The receiving side of a service. Transfers by every transport pass its admission and end in its inbox.
package final class InboxService: ServiceRole {
  package enum Mode: Sendable {
    case continuous
    /// Ends after one transfer.
    case once
    /// Writes one file, stream or text to standard output, and ends.
    case standardOutput
  }

  package let inbox: Inbox
  package let mode: Mode
  let admission: Admission
  let turn: SingleTurn?
  private let home: Home
  private let router: InvitationRouter
  private let transfers: TransferRegistry
  private let arrivals: ArrivalNotices
  private let loopGuard: LoopGuard
  private let hook: ArrivalHook?

  /// Opens the inbox and starts to listen.
  package init(_ service: Service, mode: Mode = .continuous) async throws {
    home = service.home
    self.mode = mode
    admission = Admission(
      home: home, prompter: service.prompter, notifier: service.notifier, report: service.events.report)
    turn = mode == .continuous ? nil : SingleTurn()
    router = service.router
    transfers = service.transfers
    arrivals = ArrivalNotices(notifier: service.notifier, transfers: transfers)
    let warn: @Sendable (String) -> Void = { [events = service.events] in events.report(.warning($0)) }
    loopGuard = LoopGuard(home.settings, warn: warn)
    hook = home.settings.onReceive.map { ArrivalHook(command: $0, report: service.events.report) }
    inbox = try await Inbox(at: home.settings.inbox, journal: home.journal, observer: nil, warn: warn)
    await onBlockingThreads { [inbox] in inbox.absence.map(warn) ?? () }
    try service.node.listen(port: home.settings.port)
  }

  package var conflict: ReceiveOptions.Conflict {
    switch home.settings.onConflict {
    case .rename: .rename
    case .skip: .skip
    case .replace: .replace
    }
  }

  package func describe(in status: inout ServiceStatus) { status.inbox = inbox.path }

  package func run() async throws {
    let timers: TaskQueue = TaskQueue()
    timers.add(arrivals.run)
    let receiver: NativeReceiver = NativeReceiver(
      into: self, store: home.store, transfers: transfers,
      interrupted: InterruptedTransfers(in: inbox, timers: timers))
    try await alongside {
      await self.hook?.run()
    } do: {
      let outcome: HistoryRecord.Outcome = try await timers.stopping {
        try await race(
          {
            guard let turn = self.turn else { try await untilCancelled() }
            return try await turn.outcome()
          }, { try await self.expirePartials() },
          {
            await self.router.run(receive: receiver.serve)
            throw CancellationError()
          })
      }
      try await hook?.finish()
      switch outcome {
      case .received: return
      case .partial: throw FerryError(.partial, "only part of the transfer arrived")
      default: throw FerryError(.failed, "the transfer did not arrive")
      }
    }
  }

  /// Every offer passes here, as `Admission.admit` describes.
  func admit(_ offer: IncomingOffer, as transfer: TrackedTransfer, whenAsking: () async -> Void = {})
    async throws
  {
    try await admission.admit(offer, as: transfer, whenAsking: whenAsking)
    await loopGuard.noteArrival(of: offer.entries, from: offer.sender.id)
  }

  /// Admits a gateway's offer as one transfer. Cancel the task when the sender gives up.
  package func admit(_ offer: IncomingOffer) async throws -> TrackedTransfer {
    guard mode != .standardOutput else {
      throw FerryError(.refused, "it takes only transfers from Ferry just now")
    }
    let transfer: TrackedTransfer = transfers.begin(
      .incoming, name: offer.name, peer: home.store.device(offer.sender.id, calling: offer.sender.name),
      total: offer.totalBytes, entryCount: offer.entries.count)
    do {
      try await admit(offer, as: transfer)
      try await turn?.take(transfer)
    } catch {
      await transfer.end(.interrupted)
      throw error
    }
    return transfer
  }

  /// Ends a gateway's transfer. Answer the sender first: with `--once`, this ends the service.
  package func complete(
    _ transfer: TrackedTransfer, arrivals: [Arrival], missing: [Omission] = [], text: String? = nil
  ) async {
    let ending: TransferEnding = .received(arrivals, missing: missing, text: text)
    announce(ending, named: transfer.status.name, from: transfer.status.peer)
    await transfer.end(ending)
  }

  /// Tells the hook and the desktop what has arrived.
  func announce(_ ending: TransferEnding, named name: String, from sender: Device) {
    guard case .received(_, _, let text, _) = ending else { return }
    if let hook { for path in ending.paths { hook.add(path, from: sender) } }
    arrivals.add(text.map(printable) ?? name, from: sender, atOnce: text != nil || mode != .continuous)
  }

  private func expirePartials() async throws -> HistoryRecord.Outcome {
    let expiry: Duration = home.settings.partialExpiry
    while true {
      await inbox.removePartials(olderThan: expiry)
      try await Task.sleep(for: max(min(expiry, KitLimits.partialSweepInterval), .seconds(1)))
    }
  }
}
