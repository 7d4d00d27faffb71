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
  private let notifier: DesktopNotifier
  private let hook: ArrivalHook?

  /// Opens the inbox and starts to listen.
  package init(_ service: Service, mode: Mode = .continuous) async throws {
    home = service.home
    self.mode = mode
    admission = Admission(
      home: home, transfers: service.transfers, prompter: service.prompter, notifier: service.notifier)
    turn = mode == .continuous ? nil : SingleTurn()
    router = service.router
    notifier = service.notifier
    hook = home.settings.onReceive.map { ArrivalHook(command: $0, report: service.events.report) }
    let warn: @Sendable (String) -> Void = { [events = service.events] in events.report(.warning($0)) }
    inbox = try await Inbox(at: home.settings.inbox, journal: home.journal, observer: nil, warn: warn)
    if let absence = await onBlockingThreads({ [inbox] in inbox.absence }) { warn(absence) }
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
    let receiver: NativeReceiver = NativeReceiver(into: self, store: home.store)
    try await alongside {
      await self.hook?.run()
    } do: {
      let outcome: HistoryRecord.Outcome = try await receiver.parking.stopping {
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

  /// Admits a gateway's offer, as `Admission.admit` does. Cancel the task when the sender gives up.
  package func admit(_ offer: IncomingOffer) async throws -> TrackedTransfer {
    guard mode != .standardOutput else {
      throw FerryError(.refused, "it takes only transfers from Ferry just now")
    }
    let tracked: TrackedTransfer = try await admission.admit(offer)
    do {
      try await turn?.take(tracked)
    } catch {
      await tracked.end(.interrupted)
      throw error
    }
    return tracked
  }

  /// Announces what arrived. Answer the sender first: with `--once`, this ends the service.
  package func complete(
    _ transfer: TrackedTransfer, arrivals: [Arrival], missing: [Omission] = [], text: String? = nil,
    resource: [UInt8]? = nil
  ) async {
    let ending: TransferEnding = .received(arrivals, missing: missing, text: text, resource: resource)
    let status: TransferStatus = transfer.status
    for path in ending.paths { hook?.add(path, from: status.peer) }
    notifier.show("Received from \(status.peer.label)", text.map(printable) ?? status.name)
    await transfer.end(ending)
  }

  private func expirePartials() async throws -> HistoryRecord.Outcome {
    let expiry: Duration = home.settings.partialExpiry
    while true {
      await inbox.removePartials(olderThan: expiry)
      try await Task.sleep(for: max(min(expiry, KitLimits.partialSweepInterval), .seconds(1)))
    }
  }
}
