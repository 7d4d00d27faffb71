import FerryHome
import FerryKit
import NearbyPlatformHTTP

/// The running page: it routes browsers' requests for uploads and visits. `WebGateway` creates one each time
/// the page is turned on. It has one URL token for its whole life, and cannot be started again after `stop`.
final class WebReceiver: Sendable {
  let site: WebSite
  private let sessions: UploadSessions<Void>

  init(_ inbox: InboxService, home: Home, visits: VisitList, stall: Duration, idle: Duration) async throws {
    let sessions = UploadSessions<Void>(
      inbox, rules: Batch.Rules(resumes: true, gone: 410, idle: idle, retry: idle))
    self.sessions = sessions
    site = try await WebSite(in: home, reach: .port(mayMove: false), stall: stall) { request, path in
      switch path.first {
      case "info" where path.count == 1 && request.isRead:
        .respond(HTTPResponse(json: ["name": inbox.deviceName]))
      case "uploads": try Self.route(request, path.dropFirst(), to: sessions, visits: visits)
      case "visits": try VisitEndpoints(visits: visits).route(request, path.dropFirst())
      default: throw Refusal.notFound
      }
    }
  }

  func stop() async {
    await site.stop()
    await sessions.close()
  }

  /// Handles the requests under `/uploads`. `path` is the rest of the path: nothing for a new offer, a
  /// batch's ID, or a batch's ID and a file's index.
  private static func route(
    _ request: HTTPRequest, _ path: ArraySlice<Substring>, to sessions: UploadSessions<Void>,
    visits: VisitList
  )
    throws -> HTTPAction
  {
    guard let id = path.first else {
      guard request.method == "POST" else { throw Refusal.notFound }
      return try sessions.receiveOffer(request) { json in
        let offer = try BrowserOffer(json: json)
        let active: VisitList.ActiveVisit? = request.header("Ferry-Visit").flatMap { visits.stay($0) }
        return UploadSessions.Offer(
          sender: active?.visitor.sighting.device ?? request.browser, files: offer.files, text: offer.text,
          visit: active?.visit, isFromPage: true, details: ())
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
      let done = HTTPResponse(json: Batch.FileState(isDone: true))
      return .receive(try batch.upload(index, from: offset, request: request, reply: done))
    default:
      throw Refusal.notFound
    }
    return .respond(HTTPResponse(status: 204))
  }
}
