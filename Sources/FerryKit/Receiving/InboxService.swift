import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// The receiving side of a service. Transfers by every route pass through its consent and end in its inbox.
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
  let gatekeeper: Gatekeeper
  let turn: SingleTurn?
  private let service: Service
  private let hook: ArrivalHook?

  /// Opens the inbox and starts to listen.
  package init(_ service: Service, mode: Mode = .continuous) async throws {
    let settings: Settings = service.home.settings
    self.service = service
    self.mode = mode
    gatekeeper = Gatekeeper(service.parts)
    turn = mode == .continuous ? nil : SingleTurn()
    hook = settings.onReceive.map { ArrivalHook(command: $0, report: service.parts.feed.report) }
    inbox = try await Inbox(at: settings.inbox, journal: service.home.journal)
    try service.node.listen(port: settings.port)
  }

  package var conflict: ReceiveOptions.Conflict {
    switch service.home.settings.onConflict {
    case .rename: .rename
    case .skip: .skip
    case .replace: .replace
    }
  }

  package func describe(in status: inout ServiceStatus) { status.inbox = inbox.path }

  package func run() async throws {
    let intake: NativeReceiver = NativeReceiver(self, service.parts)
    let doorway: InvitationRouter = InvitationRouter(service, receive: intake.serve)
    try await alongside(
      { await self.hook?.run() },
      do: {
        let outcome: HistoryRecord.Outcome? = try await race(
          {
            guard let turn = self.turn else { try await untilCancelled() }
            return try await turn.outcome()
          },
          { try await self.expirePartials() },
          {
            await doorway.run()
            return nil
          })
        try await hook?.finish()
        switch outcome {
        case .received, nil: return
        case .partial: throw FerryError(.partial, "only part of the transfer arrived")
        default: throw FerryError(.failed, "the transfer did not arrive")
        }
      })
  }

  /// Applies the rules to an offer, and asks the user if they leave it open.
  ///
  /// Throws `FerryError` with a message for the sender if it is declined. Cancel the task when the sender gives up.
  package func admit(_ offer: IncomingOffer) async throws -> TrackedTransfer {
    guard mode != .standardOutput else {
      throw FerryError(.refused, "it takes only transfers from Ferry just now")
    }
    let tracked: TrackedTransfer = try await gatekeeper.admit(offer)
    do {
      try await turn?.take(tracked)
    } catch {
      tracked.endInterrupted()
      throw error
    }
    return tracked
  }

  /// Announces what arrived. Answer the sender first: with `--once`, this ends the service.
  package func complete(
    _ transfer: TrackedTransfer, arrivals: [Arrival], missing: [Omission] = [], text: String? = nil
  ) async {
    await complete(transfer, arrivals: arrivals, missing: missing, text: text, resource: nil)
  }

  func complete(
    _ transfer: TrackedTransfer, arrivals: [Arrival], missing: [Omission] = [], text: String?,
    resource: [UInt8]?
  ) async {
    var seen: Set<LocalPath> = []
    let paths: [LocalPath] = arrivals.flatMap(\.paths).filter { seen.insert($0).inserted }
    let status: TransferStatus = transfer.status
    for path in paths { hook?.add(path, from: status.peer) }
    service.parts.notifier.show("Received from \(status.peer.label)", text.map(printable) ?? status.name)
    await transfer.end(with: arrivals, missing: missing, paths: paths, text: text, resource: resource)
  }

  private func expirePartials() async throws -> HistoryRecord.Outcome? {
    let expiry: Duration = service.home.settings.partialExpiry
    while true {
      await inbox.removePartials(olderThan: expiry)
      try await Task.sleep(for: max(min(expiry, KitLimits.partialSweepInterval), .seconds(1)))
    }
  }
}
