import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// Turns the page for browsers on and off in a receiving service. While it is off, nothing is loaded or listens.
package final class WebGateway: PageHost {
  private struct State {
    var receiver: WebReceiver?
    /// The link ended with its network, and the next network is to get a new one.
    var awaitsNetwork: Bool = false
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

  /// `show` is given the links when they change by themselves.
  package convenience init(
    _ inbox: InboxService, service: Service, show: @escaping @Sendable ([String]) -> Void
  ) {
    self.init(
      inbox, lifetime: URLLifetime(service: service, idle: GatewayLimits.urlIdle, show: show),
      stall: HTTPLimits.stall, idle: GatewayLimits.browserIdle, silence: GatewayLimits.visitSilence)
  }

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

  private func openUnlessOpen() async throws -> [String] {
    guard !state.value.isOver else { throw FerryError(.failed, "Ferry is stopping.") }
    if let site = state.value.receiver?.site {
      site.activity.noteUse()
      let links: [String] = site.links
      if !links.isEmpty { return links }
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
    return receiver.site.links
  }

  package func close() async {
    // In a task of its own, since this must also happen when the caller is cancelled.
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
    status.gateways["web"] = state.value.receiver?.site.links.first
  }

  /// Waits for the page to be on, and ends its link when that is due, unless the user turns it off first.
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
    await state.update { exchange(&$0.receiver, with: nil) }?.stop()
    visits.endAll()
  }
}
