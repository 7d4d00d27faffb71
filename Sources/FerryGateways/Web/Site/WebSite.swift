import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// A plain-HTTP server on which every path begins with a secret token. `WebReceiver`, `WebShare` and
/// `VisitorSend` each run their own site.
///
/// The site serves the page at `/TOKEN`, and passes longer paths to its owner's routes. A request without the
/// token never reaches those routes.
final class WebSite: Sendable {
  /// Handles a request, on the connection's thread. `path` holds the components after the token.
  typealias Routes = @Sendable (HTTPRequest, _ path: [Substring]) throws -> HTTPAction

  /// How browsers connect to a site.
  enum Reach {
    /// The site listens on the configured port. With `mayMove`, it takes a free port if another program has
    /// the configured one.
    case port(mayMove: Bool)
    /// The site has no port. Other sites of the home pass it the connections that name its token.
    case otherSites
  }

  /// The HTTP handler that checks each request's token, and adds the security headers to responses.
  private struct TokenHandler: HTTPHandler {
    private static var invalidURL: Refusal { Refusal(403, "This URL is not valid. Ask for a new one.") }

    let token: Secret
    let sockets: SiteSockets?
    /// The networks on which the URL is valid, or nil for a site without a port.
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
        // After a change of network it takes a moment to stop the site, which must not answer meanwhile.
        guard networks?.wereLeft != true else { throw Self.invalidURL }
        activity.noteUse()
        return path.count == 1 && request.isRead
          ? .respond(WebPage.response()) : activity.tracking(try routes(request, Array(path.dropFirst())))
      }
      guard let first = path.first, sockets?.hasSite(for: Secret(String(first))) == true else {
        throw Self.invalidURL
      }
      // The token belongs to another site. Only a new connection can be passed to that site, so the redirect
      // makes the browser repeat its request on a new connection.
      let query: String = request.query("offset").map { "?offset=\(percentEncoded($0.utf8))" } ?? ""
      let location: String = path.map { "/" + percentEncoded($0.utf8) }.joined() + query
      return .respond(HTTPResponse(status: 307, headers: ["Location": location, "Connection": "close"]))
    }

    private func withCommonHeaders(_ response: HTTPResponse) -> HTTPResponse {
      var response: HTTPResponse = response
      let defaults: [String: String] = [
        "Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
      ]
      response.headers.merge(defaults) { own, _ in own }
      // A site without a port cannot redirect a request that is meant for another site, so the browser must
      // not reuse the connection.
      if networks == nil { response.headers["Connection"] = "close" }
      return response
    }
  }

  let token: Secret
  let activity: PageActivity
  /// The URL that was most likely to work when the site started, or nil if the site had none.
  let firstURL: String?
  private let networks: PageNetworks?
  private let portNumber: UInt16
  private let server: HTTPServer
  private let port: SharedPort

  /// Starts the site with a new token. `stall` is how long a connection may be silent before it is closed.
  init(in home: Home, reach: Reach, stall: Duration = HTTPLimits.stall, routes: @escaping Routes) async throws
  {
    let token = Secret()
    let isListening: Bool = if case .port = reach { true } else { false }
    var sockets: SiteSockets?
    do {
      sockets = try await onBlockingThreads { try SiteSockets(in: home, isListening: isListening) }
    } catch  where isListening {
      // The site works without sharing its port. The control socket uses the same folder, so it fails too
      // and warns the user.
    }
    let interfaces: [String] = home.settings.interfaces
    let networks: PageNetworks? = isListening ? PageNetworks(interfaces: interfaces) : nil
    let activity = PageActivity()
    let server = try HTTPServer(
      stall: stall,
      handler: TokenHandler(
        token: token, sockets: sockets, networks: networks, activity: activity, routes: routes))
    let port = SharedPort(for: server, token: token, among: sockets, stall: stall)
    do {
      do {
        try await port.openToOtherSites()
      } catch  where isListening {
        // A site that has its own port works without sharing it.
      }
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
    firstURL = Self.makeURLs(on: networks, port: portNumber, token: token).first
  }

  /// The site's URL for each address that a browser could use, with the one most likely to work first. The
  /// list is empty if the site has no port, or this machine has left the site's network.
  var urls: [String] { Self.makeURLs(on: networks, port: portNumber, token: token) }

  /// Listens on the named interfaces that have appeared. Call it before showing `urls`, so that they all work.
  func followInterfaces() async throws { try await port.followInterfaces() }

  func stop() async {
    await port.close()
    await onBlockingThreads { [server] in server.stop() }
  }

  private static func makeURLs(on networks: PageNetworks?, port: UInt16, token: Secret) -> [String] {
    (networks?.hosts ?? []).map { "http://\(Address(host: $0, port: port))/\(token.text)" }
  }

  /// Starts listening as `reach` asks. Returns the port's number, or zero for a site without a port.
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
