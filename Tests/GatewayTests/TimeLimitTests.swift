import FerryHome
import FerryKit
import FerryTestSupport
import NearbyPlatform
import Testing

@testable import FerryGateways

/// The gateways in this process, with time limits of a few seconds.
struct TimeLimitTests {
  private let long = Duration.seconds(600)

  private func withGateways(
    stall: Duration, idle: Duration,
    _ body: (_ web: Client, _ localsend: Client, Scratch, Locked<[Event]>) async throws -> Void
  ) async throws {
    try requireLab()
    let home = try Scratch()
    var settings = Settings(home: home.localPath(), name: "desk")
    (settings.port, settings.webPort, settings.localsendPort) = (0, 0, 0)
    (settings.interfaces, settings.accept, settings.hidden, settings.notify) = (["lo"], .all, true, false)
    let events = Locked<[Event]>([])
    let report: @Sendable (Event) -> Void = { event in events.withLock { $0.append(event) } }
    try await Service.run(Home(settings), report: report) { service in
      let reception = try await InboxService(service)
      let web = try WebReceiver(reception, settings: settings, stall: stall, idle: idle)
      let localsend = try await LocalSendReceiver(
        reception, service: service, route: LocalSendTransport(settings), stall: stall, idle: idle)
      let serving = Task { try await service.serve([reception, web, localsend]) }
      defer { serving.cancel() }
      try await body(
        Client(base: web.site.links[0]), Client(base: "https://127.0.0.1:\(localsend.port)/api/localsend/v2"),
        home, events)
      serving.cancel()
      _ = await serving.result
    }
  }

  @Test func aStalledClientGets408AndLeavesNothing() async throws {
    try await withGateways(stall: .seconds(3), idle: long) { web, localsend, home, _ in
      let upload = try await web.offer(["a": 5])
      let stalled = [
        try web.begin("PUT", "\(upload)/0", length: 5, sending: "he"),
        try web.begin("POST", "/uploads", length: 50, sending: "{"),
        try await localsend.begin(
          "POST", localsend.prepare([offered("b", size: 5)]).uploadPath(), length: 5, sending: "he"),
      ]
      for client in stalled { try await client.waitForText("HTTP/1.1 408") }
      #expect(try await web("GET", "\(upload)/0").json["offset"] as? Int == 2)
      try await web("DELETE", upload)
      try await home.waitUntilInboxIsUntouched()
    }
  }

  @Test func anIdleSessionExpires() async throws {
    try await withGateways(stall: long, idle: .seconds(1)) { web, localsend, home, events in
      let upload = try await web.offer(["a": 1])
      let path = try await localsend.prepare([offered("b", size: 1)]).uploadPath()
      try await waitUntil("both to fail") {
        events.withLock { $0.count { if case .failed = $0 { true } else { false } } } == 2
      }
      #expect(try await web("PUT", "\(upload)/0", body: [1]).status == 410)
      #expect(try await localsend("POST", path, body: [1]).status == 403)
      try await home.waitUntilInboxIsUntouched()
    }
  }
}
