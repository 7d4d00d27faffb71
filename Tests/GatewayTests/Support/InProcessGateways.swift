import FerryHome
import FerryKit
import FerryTestSupport
import NearbyPlatform

@testable import FerryGateways

/// Both gateways in this process, on loopback, accepting everything.
struct InProcessGateways {
  let service: Service
  let web: Client
  let localsendAddress: String
  let home: Scratch
  let events: Locked<[Event]>

  var localsend: Client { Client(base: "https://\(localsendAddress)/api/localsend/v2") }
}

func withGateways(
  stall: Duration = .seconds(600), idle: Duration = .seconds(600), silence: Duration = .seconds(600),
  urlIdle: Duration = .seconds(600), isWebSet: Bool = false, mayStart: Watched<Bool> = Watched(true),
  _ body: (InProcessGateways) async throws -> Void
) async throws {
  try requireLab()
  let home = try Scratch()
  var settings = Settings(home: home.localPath(), name: "desk")
  settings.port = 0
  settings.webPort = 0
  settings.localsendPort = 0
  settings.interfaces = ["lo"]
  settings.accept = .all
  settings.hidden = true
  settings.notify = false
  settings.web = isWebSet
  let events = Locked<[Event]>([])
  let report: @Sendable ([Event]) -> Void = { group in events.withLock { $0 += group } }
  let own = try await Home(settings)
  try await Service.run(own, transports: [VisitorTransport(own)], report: report) { service in
    let inbox = try await InboxService(service)
    let lifetime = URLLifetime(service: service, idle: urlIdle) { _ in }
    let web = WebGateway(inbox, lifetime: lifetime, stall: stall, idle: idle, silence: silence)
    let link = try await web.open()[0]
    let localsend = try await LocalSendReceiver(
      inbox, service: service, transport: LocalSendTransport(settings), stall: stall, idle: idle)
    let serving = Task {
      try await mayStart.wait { $0 }
      try await service.serve([inbox, web, localsend])
    }
    defer { serving.cancel() }
    try await body(
      InProcessGateways(
        service: service, web: Client(base: link),
        localsendAddress: "127.0.0.1:\(localsend.port)", home: home, events: events))
    serving.cancel()
    _ = await serving.result
  }
}
