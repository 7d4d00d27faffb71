import FerryHome
import NearbyPlatform

/// Sends a window the `Overview` of one service. `ControlServer` runs a feed for each connected window. It
/// sends at most a few overviews a second, and none while nothing changes.
struct OverviewFeed: Sendable {
  /// The most backlog rows in an overview.
  static let listedBacklog: Int = 20

  let service: Service
  let report: @Sendable () -> StatusReport
  private let isStale = Watched<Bool>(true)

  init(service: Service, report: @escaping @Sendable () -> StatusReport) {
    self.service = service
    self.report = report
  }

  /// Passes overviews to `send` until cancelled. Meanwhile the service's notices also go to `send`, instead
  /// of to `notify-send`.
  func run(_ send: @escaping @Sendable (ControlReply) async throws -> Void) async throws {
    let receives: Bool = service.status.inbox != nil
    // Browsing for LocalSend apps also advertises this device to them, so it needs the `localsend` setting.
    for kind in service.directory.transports.map(\.kind)
    where receives && (kind != .localsend || service.home.settings.localsend) {
      service.directory.browse(kind)
    }
    try await service.notifier.diverting { notices in
      try await race(
        { try await service.events.follow(startingWith: []) { _ in isStale.set(true) } },
        { for await _ in service.directory.visible { isStale.set(true) } },
        { for await _ in service.home.store.changes { isStale.set(true) } },
        { for await _ in service.pairingRequests.changes { isStale.set(true) } },
        { for await _ in service.transfers.changes.values { isStale.set(true) } },
        { for await _ in service.presence.reports { isStale.set(true) } },
        {
          while true {
            let due: [Notice] = try await notices.take { $0.isEmpty ? nil : exchange(&$0, with: []) }
            for notice in due { try await send(.notice(notice: notice)) }
          }
        },
        {
          while true {
            try await isStale.claim { exchange(&$0, with: false) }
            try await send(.overview(overview: await overview(listingDevices: receives)))
            try await Task.sleep(for: KitLimits.progressInterval)
          }
        })
    }
  }

  private func overview(listingDevices: Bool) async -> Overview {
    Overview(
      report: report(), devices: listingDevices ? await service.survey.all(after: .zero) : [],
      pairingRequests: service.pairingRequests.waiting)
  }
}
