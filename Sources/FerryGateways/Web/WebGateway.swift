import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// The service role that turns the page on and off. `ferry page` and the window reach it through `PageHost`.
///
/// At most one `WebReceiver` runs at a time, and it is started and stopped only under the `switching` lock.
/// While the page is off, no HTTP library is loaded and no port is open.
package final class WebGateway: PageHost {
  private struct State {
    /// The running page, or nil while the page is off.
    var receiver: WebReceiver?
    /// Whether the page is to be turned on again with a new URL as soon as there is a network. It is set when
    /// the last URL ended because this machine left its network.
    var awaitsNetwork: Bool = false
    /// Whether the service is stopping, after which the page cannot be turned on.
    var isOver: Bool = false
  }

  private let inbox: InboxService
  private let service: Service
  private let stall: Duration
  private let idle: Duration
  private let lifetime: URLLifetime
  private let visits: VisitList
  private let state = Watched<State>(State())
  private let switching = TaskLock()

  /// Creates the role with the page off. `show` is called with the page's URLs when a change of network
  /// changes them.
  package convenience init(
    _ inbox: InboxService, service: Service, show: @escaping @Sendable ([String]) -> Void
  ) {
    self.init(
      inbox, lifetime: URLLifetime(service: service, idle: GatewayLimits.urlIdle, show: show),
      stall: HTTPLimits.stall, idle: GatewayLimits.browserIdle, silence: GatewayLimits.visitSilence)
  }

  /// Creates the role with the given time limits, which tests shorten. `stall` applies to a silent
  /// connection, `idle` to a batch without requests, and `silence` to a visit without requests.
  init(_ inbox: InboxService, lifetime: URLLifetime, stall: Duration, idle: Duration, silence: Duration) {
    self.inbox = inbox
    self.lifetime = lifetime
    self.stall = stall
    self.idle = idle
    service = lifetime.service
    visits = VisitList(silence: silence, report: service.events.report)
  }

  package var visitors: Watched<[Visitor]> { visits.visitors }

  package func open() async throws -> [String] { try await switching.holding(openUnlessOpen) }

  /// Turns the page on unless it has a working URL, and returns its URLs. The caller must hold `switching`.
  private func openUnlessOpen() async throws -> [String] {
    guard !state.value.isOver else { throw FerryError(.failed, "Ferry is stopping.") }
    if let site = state.value.receiver?.site {
      site.activity.noteUse()
      try await site.followInterfaces()
      let urls: [String] = site.urls
      if !urls.isEmpty { return urls }
      await stopReceiver()
    }
    let receiver = try await WebReceiver(
      inbox, home: service.home, visits: visits, stall: stall, idle: idle)
    state.update {
      $0.receiver = receiver
      $0.awaitsNetwork = false
    }
    if service.home.settings.accept == .trusted {
      service.report(
        .warning("a browser is never trusted, so --accept trusted declines every upload. Use --accept ask."))
    }
    return receiver.site.urls
  }

  package func close() async {
    // The work runs in its own task, because the page must close even if the caller is cancelled.
    _ = await Task {
      try await switching.holding {
        state.update { $0.awaitsNetwork = false }
        await stopReceiver()
      }
    }.result
  }

  package func run() async {
    try? await race({ try await self.visits.expire() }, { while true { try await self.followURL() } })
    state.update { $0.isOver = true }
    await close()
  }

  package func describe(in status: inout ServiceStatus) {
    status.gateways["web"] = state.value.receiver?.site.urls.first
  }

  /// Manages the lifetime of one URL. Waits for the page to be on, turns it off when its URL must end, and
  /// turns it on again if the settings ask for that. Returns early if the user turns the page off first.
  private func followURL() async throws {
    let receiver: WebReceiver = try await state.first { $0.receiver }
    let reason: String? = try await race(
      { try await self.lifetime.waitForEnd(of: receiver.site) },
      {
        try await self.state.wait { $0.receiver !== receiver }
        return nil
      })
    try await switching.holding {
      guard let reason, state.value.receiver === receiver else { return }
      state.update { $0.awaitsNetwork = lifetime.isRenewed }
      await stopReceiver()
      service.report(.notice(reason + (lifetime.isRenewed ? "" : " `ferry page` makes a new one.")))
    }
    guard state.value.awaitsNetwork else { return }
    try await lifetime.renew {
      try await switching.holding { state.value.awaitsNetwork ? try await openUnlessOpen() : [] }
    }
  }

  private func stopReceiver() async {
    let receiver: WebReceiver? = state.update { exchange(&$0.receiver, with: nil) }
    await receiver?.stop()
    visits.endAll()
  }
}
