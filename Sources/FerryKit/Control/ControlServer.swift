import FerryHome
import Nearby
import NearbyPlatform

/// Answers other commands' requests about one running service.
struct ControlServer: Sendable {
  private typealias Line = ControlLine<ControlRequest, ControlReply>

  let service: Service

  /// Works until cancelled.
  func serve(_ listener: LocalSocket) async {
    let clients: TaskQueue = TaskQueue(width: KitLimits.controlClients, depth: KitLimits.controlClients)
    await clients.stopping {
      while !Task.isCancelled {
        // Out of descriptors, most likely, if this fails. The client stays in the queue.
        let socket: LocalSocket? = try? await retrying(
          under: RetryPolicy(patience: KitLimits.controlTime, at: .now)
        ) { _ in
          do { return try await listener.accept() } catch { throw NearbyError(.interrupted, "\(error)") }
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
    case .status:
      try await line.send(.status(report: await status()))
    case .reload:
      try await service.home.store.reload()
      try await line.send(.done(names: []))
    case .steer(let steering, let transfer):
      try await line.send(.done(names: await steer(steering, transfer)))
    case .visibility(let isVisible):
      if inbox != nil { service.presence.setVisible(isVisible) }
      try await line.send(.done(names: inbox == nil ? [] : [service.status.name]))
    case .entries(let transfer):
      guard let entries = inbox?.admission.entries(of: transfer) else { return }
      for start in stride(from: 0, to: entries.count, by: KitLimits.entriesPerPage) {
        try await line.send(.entries(page: Array(entries[start...].prefix(KitLimits.entriesPerPage))))
      }
      try await line.send(.done(names: []))
    case .follow:
      try await untilClosed(line) {
        try await service.events.follow { try await line.send(.event(event: $0)) }
      }
    case .watchPairing(let revealing):
      try await untilClosed(line) {
        try await service.presence.revealing(revealing) {
          try await service.pairingRequests.watch { try await line.send(.pairingRequests(requests: $0)) }
        }
      }
    case .attendPairing(let request):
      try await attend(request, on: line)
    case .confirm:
      throw FerryError(.failed, "no pairing code was asked about.")
    }
  }

  private var inbox: InboxService? { service.roles.value.lazy.compactMap { $0 as? InboxService }.first }
  private var backlogs: [any Backlog] { service.roles.value.compactMap { $0 as? any Backlog } }

  private func status() async -> StatusReport {
    var report: StatusReport = StatusReport()
    report.services = [service.status]
    report.transfers = service.transfers.all.map(\.status)
    report.pairingRequests = service.pairingRequests.waiting.map(\.device)
    var items: [BacklogItem] = []
    for backlog in backlogs { items += await backlog.items }
    // What needs the user must not drown among thousands that only wait their turn.
    report.list(items.filter { $0.state == .held } + items.filter { $0.state != .held })
    return report
  }

  private func steer(_ steering: Steering, _ id: String?) async -> [String] {
    var names: [String] = []
    var seen: Set<String> = []
    // The backlog goes first, or its items would take the places of the transfers just cancelled.
    for backlog in backlogs {
      for item in await backlog.items where steering.applies(to: item) && (id ?? item.id) == item.id {
        // An item for several devices has a row for each.
        guard seen.insert(item.id).inserted else { continue }
        if steering == .resume { await backlog.retry(item.id) } else { await backlog.cancel(item.id) }
        names.append(item.name)
      }
    }
    for transfer in service.transfers.all where id == nil || id == transfer.status.id {
      if transfer.steer(steering) { names.append(transfer.status.name) }
    }
    return names
  }

  private func attend(_ request: String, on line: Line) async throws {
    let answer: Watched<Bool?> = Watched(nil)
    let paired: Device = try await race(
      {
        try await service.pairingRequests.attend(request) { code in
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

  private func untilClosed(_ line: Line, _ work: @escaping @Sendable () async throws -> Void) async throws {
    try await race(work) { _ = try await line.receive() }
  }
}

extension Steering {
  func applies(to item: BacklogItem) -> Bool {
    (self == .resume && item.state == .held) || (self == .cancel && item.state == .waiting)
  }
}

extension StatusReport {
  mutating func list(_ items: [BacklogItem]) {
    backlog += items.prefix(KitLimits.listedBacklog)
    backlogOmitted += max(items.count - KitLimits.listedBacklog, 0)
  }
}
