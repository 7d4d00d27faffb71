import FerryHome
import NearbyPlatform

/// Answers a `PageRequest` on behalf of a running service. `ControlServer` creates an instance for each such
/// request.
struct PageServer: Sendable {
  typealias Line = ControlLine<ControlRequest, ControlReply>

  private let host: any PageHost
  private let admission: Admission
  private let events: EventFeed

  /// Returns nil unless `service` both receives transfers and can serve the page.
  init?(_ service: Service) {
    let roles: [any ServiceRole] = service.roles.value
    guard let host = roles.lazy.compactMap({ $0 as? any PageHost }).first,
      let inbox = roles.lazy.compactMap({ $0 as? InboxService }).first
    else { return nil }
    self.host = host
    admission = inbox.admission
    events = service.events
  }

  func answer(_ request: PageRequest, on line: Line) async throws {
    switch request {
    case .open:
      let urls: [String] = try await host.open()
      events.report(.notice("The page for browsers is on."))
      try await line.send(.done(names: urls))
    case .close:
      await host.close()
      events.report(.notice("The page for browsers is off."))
      try await line.send(.done(names: []))
    case .watchVisitors:
      try await race(
        {
          for await sightings in host.visitors.changes(of: { $0.map(\.sighting) }) {
            try await line.send(.visitors(sightings: sightings))
          }
        }, { _ = try await line.receive() })
    case .show(let handout, let id):
      guard let visitor = visitor(id) else { return }
      try visitor.show(handout)
      defer { visitor.withdraw(handout.link) }
      try await race(
        { while case .page(.show(let changed, _))? = try await line.receive() { try visitor.show(changed) } },
        { try await host.visitors.wait { !$0.contains { $0 === visitor } } })
    case .acceptVisit(let transfer):
      if admission.acceptVisit(of: transfer) { try await line.send(.done(names: [])) }
    case .isConfirmed(let id):
      if visitor(id)?.isConfirmed.withLock({ $0 }) == true { try await line.send(.done(names: [])) }
    case .noteConfirmed(let id):
      visitor(id)?.isConfirmed.withLock { $0 = true }
      try await line.send(.done(names: []))
    }
  }

  private func visitor(_ id: DeviceID) -> Visitor? {
    host.visitors.value.first { $0.sighting.device.id == id }
  }
}
