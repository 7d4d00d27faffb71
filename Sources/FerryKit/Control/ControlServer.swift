import FerryHome
import Nearby
import NearbyPlatform

/// Answers the `ControlRequest`s that other commands send to one running `Service`. The service starts it
/// when it opens its control socket. An error ends only its own connection, and is sent as a `failure` reply.
struct ControlServer: Sendable {
  private typealias Line = ControlLine<ControlRequest, ControlReply>

  let service: Service

  /// Accepts and serves control connections until cancelled.
  func serve(_ listener: LocalSocket) async {
    let clients = TaskQueue(width: KitLimits.controlClients, depth: KitLimits.controlClients)
    await clients.stopping {
      while !Task.isCancelled {
        // `accept` most likely fails for lack of file descriptors. The client stays in the listen queue, so
        // the call is retried.
        let socket: LocalSocket? = try? await retrying(
          under: RetryPolicy(patience: KitLimits.controlTime, at: .now)
        ) { _ in
          do {
            return try await listener.accept()
          } catch {
            throw NearbyError(.interrupted, "\(error)")
          }
        }
        if let socket { clients.add { await serve(Line(socket, lineLimit: KitLimits.controlRequestBytes)) } }
      }
    }
  }

  private func serve(_ line: Line) async {
    do {
      guard let request = try await within(KitLimits.controlTime, line.receive) ?? nil else { return }
      try await answer(request, on: line)
    } catch {
      if !Task.isCancelled { try? await line.send(.failure(error: FerryError(error))) }
    }
  }

  private func answer(_ request: ControlRequest, on line: Line) async throws {
    switch request {
    case .status(let listingAll):
      var report: StatusReport = status(limit: listingAll ? .max : KitLimits.listedBacklog)
      let pages: [ArraySlice<BacklogItem>] = report.backlog.pages(of: KitLimits.listedBacklog)
      report.backlog = Array(pages.first ?? [])
      try await line.send(.status(report: report))
      for page in pages.dropFirst() { try await line.send(.backlog(page: Array(page))) }
    case .reload:
      try await service.reload()
      try await line.send(.done(names: []))
    case .reloadSettings:
      for case let reloader as SettingsReloader in service.roles.value {
        try await line.send(.reloaded(report: try await reloader.reload()))
      }
    case .steer(let action, let selection):
      let answered: [TransferStatus] = inbox?.admission.steer(action, selection) ?? []
      let records: [TransferRecord] = try await service.transfers.steer(action, selection)
      try await line.send(
        .steered(
          transfers: answered.map { SteeredTransfer(id: $0.id, name: $0.name) }
            + records.map(SteeredTransfer.init)))
    case .attend:
      try await service.presence.attending { _ = try await line.receive() }
    case .declinePairing(let device):
      let hadAsked: Bool = await service.pairingRequests.decline(from: device)
      try await line.send(.done(names: hadAsked ? [device.short] : []))
    case .entries(let transfer):
      guard let entries = inbox?.admission.entries(of: transfer) else { return }
      for page in entries.pages(of: KitLimits.entriesPerPage) {
        try await line.send(.entries(page: Array(page)))
      }
      try await line.send(.done(names: []))
    case .follow:
      try await untilClosed(line) {
        let drops: [QueueStatus] = service.transfers.read(\.unfinishedDrops).filter { $0.items > 1 }
        try await service.events.follow(startingWith: drops.map(Event.queue)) { events in
          for page in events.pages(of: KitLimits.entriesPerPage) {
            try await line.send(each: page.map { .event(event: $0) })
          }
        }
      }
    case .watchPairing(let revealing):
      try await untilClosed(line) {
        try await service.presence.attending(toBeFound: revealing) {
          try await service.pairingRequests.watch { try await line.send(.pairingRequests(requests: $0)) }
        }
      }
    case .attendPairing(let request):
      try await compareCode(on: line) { try await service.pairingRequests.attend(request, confirm: $0) }
    case .pair(let device):
      try await compareCode(on: line) { try await service.pair(with: device, confirm: $0) }
    case .overview:
      let feed = OverviewFeed(service: service) { status(limit: OverviewFeed.listedBacklog) }
      try await untilClosed(line) { try await feed.run(line.send) }
    case .send(let handover, let device):
      try await service.startSending(handover, to: device)
      try await line.send(.done(names: []))
    case .takeStream:
      guard let inbox, inbox.mode == .continuous else {
        throw FerryError(
          .failed, "another `ferry receive` already waits for one transfer. Try again after it.")
      }
      try await StreamHandover.give(from: inbox.streamClaims, of: service.status, on: line)
    case .written:
      throw FerryError(.failed, "no stream was asked for.")
    case .page(let request):
      try await PageServer(service)?.answer(request, on: line)
    case .confirm:
      throw FerryError(.failed, "no pairing code was asked about.")
    }
  }

  private var inbox: InboxService? { service.roles.value.inbox }

  private func status(limit: Int) -> StatusReport {
    var report = StatusReport()
    report.services = [service.status]
    report.transfers = inbox?.admission.offers ?? []
    report.pairingRequests = service.pairingRequests.waiting.map(\.device)
    report.hotspotRequests = service.wifiConsent.waiting
    service.transfers.read { $0.describe(in: &report, limit: limit) }
    service.roles.value.outbox?.outbox.describe(in: &report, limit: limit)
    return report
  }

  /// Runs `pair`, sending its code to the client and taking the client's `confirm` as the answer. The pairing
  /// is cancelled if the client disconnects.
  private func compareCode(
    on line: Line, _ pair: @escaping @Sendable (@escaping PairingConversation.Confirm) async throws -> Device
  ) async throws {
    let answer = Watched<Bool?>(nil)
    let paired: Device = try await race(
      {
        try await pair { code in
          try? await line.send(.code(code: code))
          try? await answer.wait { $0 != nil }
          return answer.value == true
        }
      },
      {
        while case .confirm(let isSame) = try await line.receive() { answer.set(isSame) }
        throw CancellationError()
      })
    try await line.send(.paired(device: paired))
  }

  /// Runs `work` until it returns, or until the client closes the connection or sends another message.
  private func untilClosed(_ line: Line, _ work: @escaping @Sendable () async throws -> Void) async throws {
    try await race(work) { _ = try await line.receive() }
  }
}

extension RandomAccessCollection where Index == Int {
  /// Splits the collection into consecutive slices of at most `size` elements.
  func pages(of size: Int) -> [SubSequence] {
    stride(from: startIndex, to: endIndex, by: size).map { self[$0...].prefix(size) }
  }
}
