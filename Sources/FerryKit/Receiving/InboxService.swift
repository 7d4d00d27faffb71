import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// The service role that receives transfers. It listens for other Ferries, runs the `--on-receive` hook, and
/// deletes expired partial transfers and replaced files.
///
/// `NativeReceiver` and the gateways must pass every offer through `admit` before they write to an inbox.
package final class InboxService: ServiceRole {
  /// How many transfers the command receives, and where they go.
  package enum Mode: Sendable {
    /// The command receives into the inbox until it is stopped.
    case continuous
    /// The command receives one transfer into the inbox, and exits.
    case once
    /// The command writes one file, stream or text to standard output, and exits.
    case standardOutput
  }

  package let mode: Mode
  let admission: Admission
  let inboxes: Inboxes
  /// The gate that lets only one transfer through, or nil in `continuous` mode.
  let turn: SingleTurn?
  let streamClaims = StreamClaims()
  /// The number of open connections over which other Ferries send.
  let connections = Watched(0)
  /// The device that a code has introduced, whose records are the only ones that this inbox takes over.
  package let soleSender = Locked<DeviceID?>(nil)
  private let home: Home
  private let router: InvitationRouter
  private let transfers: TransferRegistry
  private let notifier: DesktopNotifier
  /// The tasks that discard the staged data of cancelled transfers.
  private let discards = TaskQueue()
  private let loopGuard: LoopGuard
  private let sendOptions: Locked<SendOptions>
  private let hook: ArrivalHook
  /// The rule that deletes old files from `Replaced`, or nil if they are kept.
  private let retention: Watched<Retention?>
  /// The tasks that register newly replaced files with `retention`.
  private let replacedNotes = TaskQueue(width: 1)
  /// Whether `restore` has given the settings and the hook to the transfer registry.
  private let isRestored = Watched(false)

  /// Opens the inbox and starts to listen on the configured port. Without `listens`, only the connections
  /// that are passed to `Node.adopt` arrive.
  package init(_ service: Service, mode: Mode = .continuous, listens: Bool = true) async throws {
    home = service.home
    self.mode = mode
    admission = Admission(
      home: home, prompter: service.prompter, notifier: service.notifier, transfers: service.transfers)
    turn = mode == .continuous ? nil : SingleTurn()
    router = service.router
    sendOptions = service.sendOptions
    transfers = service.transfers
    notifier = service.notifier
    let warn: @Sendable (String) -> Void = { [events = service.events] in events.report(.warning($0)) }
    loopGuard = LoopGuard(home.settings, warn: warn)
    hook = ArrivalHook(in: home, warn: warn)
    retention = Watched(try Retention(home.settings, in: .replaced, report: transfers.report))
    inboxes = try await Inboxes(home, warn: warn)
    guard listens else { return }
    do {
      try service.node.listen(port: home.settings.port)
    } catch {
      let others: [ServiceStatus] = (try? await ControlClient(home).services()) ?? []
      guard let other = others.first(where: { $0.port == home.settings.port }) else { throw error }
      throw FerryError(
        .failed, "Ferry is already running, as process \(other.process). `ferry status` shows what it does.")
    }
  }

  package func restore() async throws {
    transfers.records.hook.withLock { $0 = hook }
    transfers.parts.withLock { parts in
      parts.announce = { [self] in announce($0) }
      parts.discard = { [self] records in discards.add { await self.discard(records) } }
      if mode == .continuous { parts.notify = { [notifier] in notifier.show($0) } }
    }
    updateTable(home.settings)
    try await transfers.load(.offers) { [sole = soleSender.withLock { $0 }] in
      sole == nil || sole == $0.flow.device
    }
    isRestored.set(true)
  }

  /// Returns the options with which a gateway must stage and commit `transfer`.
  package func options(for transfer: TrackedTransfer) -> ReceiveOptions {
    let status: TransferStatus = transfer.status
    let permit: Permit = transfer.permit ?? Permit(sender: status.peer, hasConsent: false, isUpdate: false)
    return options(under: permit, size: status.total)
  }

  /// Returns the options for receiving an offer that was admitted under `permit`. `size` is checked against
  /// the sender's `--max-size` rule before each commit.
  func options(under permit: Permit, size: Int64?) -> ReceiveOptions {
    let sender: Device = permit.sender
    let merges: Bool = sender.may(.merge)
    let conflict: ReceiveOptions.Conflict =
      switch merges ? home.settings.onConflict : .rename {
      case .rename: .rename
      case .skip: .skip
      case .replace: .replace
      }
    var options = ReceiveOptions(
      onConflict: conflict, trustsSender: merges, allowsUpdate: sender.may(.send(size: 0, isUpdate: true)))
    options.isStranger = !merges
    options.sender = inboxes.notes(on: sender)
    options.mayCommit = { [home] in
      let current: Device = home.store.device(sender.id, calling: sender.name)
      return permit.verdict(onItemOf: size, from: current, under: home.settings.accept) == .accept
    }
    // Fellows learn each other's names and may be strangers, so this device relays only while it is visible
    // to everyone.
    options.relays = home.settings.relay && sender.may(.relay) && router.presence.isOpen
    let admits: @Sendable (PeerID) -> Bool = { [store = home.store] in
      store.device(DeviceID($0), calling: "").may(.beFellow)
    }
    options.admitsFellow = admits
    options.waitUntilBarred = { [store = home.store] id in try await store.known.wait { _ in !admits(id) } }
    options.passingOn = sendOptions.withLock { $0 }
    return options
  }

  package func describe(in status: inout ServiceStatus) {
    status.soleSender = soleSender.withLock { $0 }
    if status.soleSender == nil { status.inbox = inboxes.main.path }
  }

  package var deviceName: String { home.settings.name }

  /// Returns the inbox for `sender`'s transfers. Call it only after the offer is admitted, because the user
  /// may trust the sender while the offer waits.
  package func inbox(for sender: Device) async throws -> Inbox {
    try await inboxes.inbox(for: home.store.device(sender.id, calling: sender.name))
  }

  package func adopt(_ settings: Settings) async throws {
    try await inboxes.adopt(settings)
    retention.set(try Retention(settings, in: .replaced, report: transfers.report))
    hook.command.withLock { $0 = settings.onReceive }
    if mode == .continuous { await hook.resume() }
    updateTable(settings)
  }

  /// Passes the settings and the known devices to the `TransferTable`, which then cancels or postpones the
  /// transfers that they no longer allow.
  private func updateTable(_ settings: Settings) {
    transfers.update { table in
      table.partialLifetime = settings.partialExpiry.components.seconds
      table.acceptance = settings.accept
      table.adopt(home.store.devices)
    }
  }

  package func run() async throws {
    let receiver = NativeReceiver(service: self, registry: transfers)
    try await alongside {
      if self.mode == .continuous { await self.hook.resume() }
      await self.hook.run()
      await self.replacedNotes.finish()
    } do: {
      let outcome: HistoryRecord.Outcome = try await discards.stopping {
        try await race(
          {
            guard let turn = self.turn else { try await untilCancelled() }
            return try await turn.outcome()
          }, { try await self.expirePartials() }, { try await self.expireReplaced() },
          {
            await self.router.run { connection in
              self.connections.update { $0 += 1 }
              await receiver.serve(connection)
              self.connections.update { $0 -= 1 }
            }
            throw CancellationError()
          })
      }
      try await hook.finish()
      switch outcome {
      case .received: return
      case .partial: throw FerryError(.partial, "only part of the transfer arrived")
      default: throw FerryError(.failed, "the transfer did not arrive")
      }
    }
  }

  /// Decides `offer` through `Admission.admit`, and registers its entries with the `LoopGuard`. Offers of
  /// every transport pass through this method.
  func admit(_ offer: IncomingOffer, as id: TransferID, whenAsking: () async -> Void = {}) async throws
    -> Permit
  {
    let permit: Permit = try await admission.admit(offer, as: id, whenAsking: whenAsking)
    let inbox: LocalPath = home.store.device(offer.sender.id, calling: "").rules.inbox ?? home.settings.inbox
    await loopGuard.noteArrival(of: offer.entries, from: offer.sender.id, in: inbox)
    return permit
  }

  /// Admits a gateway's offer and starts to track it as one transfer. Throws if the offer is refused or
  /// declined, and always with `--stdout`. The gateway must cancel the task if the sender withdraws the
  /// offer.
  package func admit(_ offer: IncomingOffer) async throws -> TrackedTransfer {
    // A gateway listens before the service has started. An offer that came so early would be judged by the
    // default settings, and would run no hook.
    try await isRestored.wait { $0 }
    guard mode != .standardOutput else {
      throw FerryError(.refused, "it takes only transfers from Ferry just now")
    }
    let sender: Device = home.store.device(offer.sender.id, calling: offer.sender.name)
    if let reason = await admission.screen(itemNamed: offer.name, size: offer.totalBytes, from: sender) {
      throw FerryError(.refused, reason)
    }
    let id: TransferID = .random
    let permit: Permit = try await admit(offer, as: id)
    try await turn?.take(for: id)
    let transfer: TrackedTransfer = transfers.begin(
      .incoming, name: offer.name, peer: sender, total: offer.totalBytes, entryCount: offer.entries.count,
      as: id, under: permit)
    turn?.assign(to: transfer.attempt)
    return transfer
  }

  /// Records that a gateway's transfer has arrived. The gateway must reply to the sender first, because with
  /// `--once` this call ends the service.
  package func complete(
    _ transfer: TrackedTransfer, arrivals: [Arrival], missing: [Omission] = [], text: String? = nil
  ) async {
    await transfer.end(.received(arrivals, missing: missing, text: text))
  }

  /// Wakes the hook, registers replaced files and shows a notification of new files or a text, after a
  /// transfer has ended. In `continuous` mode, files get one notification for their whole drop instead.
  private func announce(_ entry: LogEntry) {
    let sender: Device = entry.status.peer
    hook.wake()
    if let retention = retention.value, case let items = entry.ending.replaced, !items.isEmpty {
      replacedNotes.add { await onBlockingThreads { retention.note(items) } }
    }
    if let text = entry.ending.text { notifier.show(.text(text, from: sender)) }
    guard mode != .continuous, let title = entry.ending.title(for: entry.status.name) else { return }
    notifier.show(.arrival(from: sender, first: title, count: 1, path: entry.ending.paths.first))
  }

  /// Discards the staged data of cancelled transfers, and records for each transfer whether it was committed
  /// already.
  private func discard(_ cancelled: [TransferRecord]) async {
    for (sender, records) in Dictionary(grouping: cancelled, by: \.flow.device) {
      let committed: Set<ResourceID> = await inboxes.discardPartials(
        records.map { ($0.resource, $0.version) }, from: sender)
      // The staged data may belong to an earlier version of the item. Version 0 matches any unfinished
      // version.
      _ = await inboxes.discardPartials(records.map { ($0.resource, 0) }, from: sender)
      // If the service is stopping, the records stay as they are, and the next start repeats the discard.
      guard !Task.isCancelled else { return }
      transfers.update { table in
        for record in records {
          table.apply(
            .discarded(record.version, isTooLate: committed.contains(record.resource)), to: record.id)
        }
      }
    }
  }

  /// Deletes old files from `Replaced` as `keep-replaced` says, and follows changes to that setting. It never
  /// returns; the result type only matches the other tasks in `run`.
  private func expireReplaced() async throws -> HistoryRecord.Outcome {
    while true {
      let current: Retention? = retention.value
      try await alongside {
        try? await current?.run()
      } do: {
        try await retention.wait { $0 !== current }
      }
    }
  }

  /// Periodically discards expired partial transfers. It never returns; the result type only matches the
  /// other tasks in `run`.
  private func expirePartials() async throws -> HistoryRecord.Outcome {
    while true {
      let expiry: Duration = home.settings.partialExpiry
      await inboxes.removePartials(olderThan: expiry)
      try await Task.sleep(for: max(min(expiry, KitLimits.partialSweepInterval), .seconds(1)))
    }
  }
}
