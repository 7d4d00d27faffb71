import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// A plain-HTTP server whose every address begins with a secret. It serves the page, and passes other
/// requests on without that first component.
final class WebSite: Sendable {
  typealias Routes = @Sendable (HTTPRequest, _ path: [Substring]) throws -> HTTPAction

  /// How browsers get to it.
  enum Reach {
    /// On the port of the settings. With `mayMove`, on a free one if another program has that.
    case port(mayMove: Bool)
    /// Through whichever site of the home they have open.
    case otherSites
  }

  private struct SecretPrefix: HTTPHandler {
    private static var invalidURL: Refusal { Refusal(403, "This link is not valid. Ask for a new one.") }

    let token: Secret
    let sockets: SiteSockets?
    /// Nil for a site without a port.
    let networks: PageNetworks?
    let activity: PageActivity
    let routes: Routes

    func handle(_ request: HTTPRequest) throws -> HTTPAction {
      do {
        let action: HTTPAction = try route(request)
        guard case .respond(let response) = action else { return action }
        return .respond(withCommonHeaders(response))
      } catch  where request.isRead && request.header("Accept")?.contains("text/html") == true {
        return .respond(withCommonHeaders(WebPage.response(explaining: Refusal(error))))
      }
    }

    func response(for error: any Error) -> HTTPResponse { withCommonHeaders(Refusal(error).response) }

    private func route(_ request: HTTPRequest) throws -> HTTPAction {
      let path: [Substring] = request.path.split(separator: "/")
      if let first = path.first, token.matches(first) {
        // The site is stopped only a moment after a change of network, and must not answer meanwhile.
        guard networks?.wereLeft != true else { throw Self.invalidURL }
        activity.noteUse()
        return path.count == 1 && request.isRead
          ? .respond(WebPage.response()) : activity.tracking(try routes(request, Array(path.dropFirst())))
      }
      guard let first = path.first, sockets?.hasSite(for: Secret(String(first))) == true else {
        throw Self.invalidURL
      }
      // Only a new connection can be passed to another site, so the browser is made to ask again on one.
      let query: String = request.query("offset").map { "?offset=\(percentEncoded($0.utf8))" } ?? ""
      let again: String = path.map { "/" + percentEncoded($0.utf8) }.joined() + query
      return .respond(HTTPResponse(status: 307, headers: ["Location": again, "Connection": "close"]))
    }

    private func withCommonHeaders(_ response: HTTPResponse) -> HTTPResponse {
      var response: HTTPResponse = response
      let defaults: [String: String] = [
        "Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
      ]
      response.headers.merge(defaults) { own, _ in own }
      // Without a port, it could not tell a request for another site where to go.
      if networks == nil { response.headers["Connection"] = "close" }
      return response
    }
  }

  let token: Secret
  let activity: PageActivity
  /// The likeliest link when the site was made.
  let firstURL: String?
  private let networks: PageNetworks?
  private let portNumber: UInt16
  private let server: HTTPServer
  private let port: SharedPort

  init(in home: Home, reach: Reach, stall: Duration = HTTPLimits.stall, routes: @escaping Routes) async throws
  {
    let token = Secret()
    let isListening: Bool = if case .port = reach { true } else { false }
    var sockets: SiteSockets?
    do {
      sockets = try await onBlockingThreads { try SiteSockets(in: home, isListening: isListening) }
    } catch  where isListening {
      // The control socket fails in the same way, and warns of it.
    }
    let interfaces: [String] = Self.existing(home.settings.interfaces)
    let networks: PageNetworks? = isListening ? PageNetworks(interfaces: interfaces) : nil
    let activity = PageActivity()
    let server = try HTTPServer(
      stall: stall,
      handler: SecretPrefix(
        token: token, sockets: sockets, networks: networks, activity: activity, routes: routes))
    let port = SharedPort(for: server, token: token, among: sockets, stall: stall)
    do {
      do { try await port.openToOtherSites() } catch  where isListening {}
      portNumber = try await Self.listen(
        port, on: home.settings.webPort, interfaces: interfaces, reach: reach)
    } catch {
      await port.close()
      await onBlockingThreads { server.stop() }
      throw error
    }
    self.token = token
    self.networks = networks
    self.activity = activity
    self.server = server
    self.port = port
    firstURL = Self.links(on: networks, port: portNumber, token: token).first
  }

  /// One for each address that a browser could use now, the likeliest first. None without a port, or once this
  /// machine has left the link's network.
  var links: [String] { Self.links(on: networks, port: portNumber, token: token) }

  func stop() async {
    await port.close()
    await onBlockingThreads { [server] in server.stop() }
  }

  private static func links(on networks: PageNetworks?, port: UInt16, token: Secret) -> [String] {
    (networks?.hosts ?? []).map { "http://\(Address(host: $0, port: port))/\(token.text)" }
  }

  /// An interface that was unplugged must not keep the site off the others. With none left, listening fails.
  private static func existing(_ names: [String]) -> [String] {
    let present: [String] = NetworkInterface.all().map(\.name).filter(names.contains)
    return present.isEmpty ? names : present
  }

  /// Returns the port's number, or zero for a site that has none.
  private static func listen(_ port: SharedPort, on number: UInt16, interfaces: [String], reach: Reach)
    async throws -> UInt16
  {
    guard case .port(let mayMove) = reach else { return 0 }
    do {
      return try await port.listen(on: number, interfaces: interfaces)
    } catch let error as SystemError where error.isPortTaken {
      guard mayMove else { throw FerryError(portInUse: number, option: "--web-port") }
      return try await port.listen(on: 0, interfaces: interfaces)
    }
  }
}

extension HTTPRequest {
  var isRead: Bool { method == "GET" || method == "HEAD" }

  /// A browser that is on no visit is only a guest at an address.
  var browser: Device { Device(id: DeviceID(kind: .anonymous, text: clientHost), name: "browser") }
}
