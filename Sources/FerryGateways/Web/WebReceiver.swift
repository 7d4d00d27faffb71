import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// Takes uploads from browsers that have the link.
package final class WebReceiver: ServiceRole {
  package let site: WebSite
  private let sessions: UploadSessions<Void>

  package convenience init(_ inbox: InboxService, settings: Settings) throws {
    try self.init(inbox, settings: settings, stall: HTTPLimits.stall, idle: GatewayLimits.browserIdle)
  }

  init(_ inbox: InboxService, settings: Settings, stall: Duration, idle: Duration) throws {
    let sessions: UploadSessions<Void> = UploadSessions(
      inbox, rules: Batch.Rules(resumes: true, gone: 410, idle: idle, retry: idle))
    self.sessions = sessions
    site = try explainingPort(settings.webPort, option: "--web-port") {
      try WebSite(port: settings.webPort, interfaces: settings.interfaces, stall: stall) { request, path in
        if path == ["info"] && request.isRead { return .respond(HTTPResponse(json: ["name": settings.name])) }
        guard path.first == "uploads" else { throw Refusal.notFound }
        return try Self.route(request, path.dropFirst(), to: sessions)
      }
    }
  }

  package func run() async {
    try? await untilCancelled()
    await site.stop()
    await sessions.close()
  }

  package func describe(in status: inout ServiceStatus) { status.gateways["web"] = site.links.first }

  private static func route(
    _ request: HTTPRequest, _ path: ArraySlice<Substring>, to sessions: UploadSessions<Void>
  )
    throws -> HTTPAction
  {
    guard let id = path.first else {
      guard request.method == "POST" else { throw Refusal.notFound }
      return try sessions.receiveOffer(request) { json in
        UploadSessions.Offer(sender: request.browser, files: try BrowserOffer(json: json).files, details: ())
      } reply: { batch, _ in
        HTTPResponse(json: ["id": batch.id.text])
      }
    }
    guard let batch = sessions.entry(id)?.batch else { throw Refusal(410, "The transfer has ended.") }
    switch (request.method, path.count, path.last.flatMap { Int($0) }) {
    case ("DELETE", 1, _):
      batch.end(.cancelledBySender)
    case ("DELETE", 2, let index?):
      batch.skip(index)
    case ("GET", 2, let index?):
      return .respond(HTTPResponse(json: try batch.state(of: index)))
    case ("PUT", 2, let index?):
      guard let offset = Int64(request.query("offset") ?? "0") else {
        throw Refusal(400, "The offset is not a number.")
      }
      let done: HTTPResponse = HTTPResponse(json: Batch.FileState(isDone: true))
      return .receive(try batch.upload(index, from: offset, request: request, reply: done))
    default:
      throw Refusal.notFound
    }
    return .respond(HTTPResponse(status: 204))
  }
}
