import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// Answers the page's requests under `/visits`, which begin a visit, long-poll for handouts, and end the
/// visit. `WebReceiver` calls it on the connections' threads. Every request but the first must carry the
/// visit's secret.
struct VisitEndpoints {
  /// The JSON that begins a visit.
  private struct VisitRequest: Decodable {
    /// The random string that identifies the browser's tab.
    let key: String
    let hasTouch: Bool?
  }

  static let android: String = "Android"
  /// The name to give a visitor, for each word that may occur in its `User-Agent`. The first match wins, and
  /// a visitor cannot choose a name outside this list.
  private static let names: KeyValuePairs<String, String> = [
    "iPhone": "iPhone", "iPad": "iPad", "Android": android, "CrOS": "Chromebook", "Windows": "Windows",
    "Macintosh": "Mac", "Linux": "Linux",
  ]
  /// The allowed lengths of a tab's key. Another client could guess a shorter key, and pose as that tab.
  private static let keyBytes: ClosedRange<Int> = 16...128

  let visits: VisitList

  func route(_ request: HTTPRequest, _ path: ArraySlice<Substring>) throws -> HTTPAction {
    switch (request.method, path.first, path.count) {
    case ("POST", nil, _):
      return .receive(
        try JSONBody(of: request, limit: GatewayLimits.deviceBytes) { try begin(request, json: $0) })
    case ("GET", let secret?, 1):
      guard let visitor = visits.stay(secret)?.visitor else { throw Refusal(410, "The visit has ended.") }
      let seen: Int? = request.header("Ferry-Seen").flatMap { Int($0) }
      try request.wait {
        _ = try await within(GatewayLimits.newsWait) {
          try await visitor.pageState.wait { $0.version != seen }
        }
      }
      return .respond(HTTPResponse(json: visitor.pageState.value))
    case ("DELETE", let secret?, 1):
      visits.end(secret)
      return .respond(HTTPResponse(status: 204))
    default:
      throw Refusal.notFound
    }
  }

  private func begin(_ request: HTTPRequest, json: [UInt8]) throws -> HTTPResponse {
    let body: VisitRequest = try decodeJSON(json)
    guard Self.keyBytes.contains(body.key.utf8.count) else {
      throw Refusal(
        400, "The key must have \(Self.keyBytes.lowerBound) to \(Self.keyBytes.upperBound) bytes.")
    }
    let agent: String = request.header("User-Agent") ?? ""
    let claimed: String = Self.names.first { agent.contains($0.key) }?.value ?? "Browser"
    // An iPad sends the same `User-Agent` as a Mac, but no Mac has a touch screen.
    let name: String = claimed == "Mac" && body.hasTouch == true ? "iPad" : claimed
    let active: VisitList.ActiveVisit = try visits.begin(key: body.key, name: name, host: request.clientHost)
    let device: Device = active.visitor.sighting.device
    return HTTPResponse(
      json: ["visit": active.secret?.text, "name": device.name, "id": device.id.description])
  }
}
