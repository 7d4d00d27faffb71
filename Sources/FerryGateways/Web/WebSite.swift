import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP

/// A plain-HTTP server whose every address begins with a secret. It serves the page, and passes other
/// requests on without that first component.
package final class WebSite: Sendable {
  typealias Routes = @Sendable (HTTPRequest, _ path: [Substring]) throws -> HTTPAction

  private struct SecretPrefix: HTTPHandler {
    let token: Secret = Secret()
    let routes: Routes

    func handle(_ request: HTTPRequest) throws -> HTTPAction {
      let path: [Substring] = request.path.split(separator: "/")
      guard let first = path.first, token.matches(first) else {
        throw Refusal(403, "This link is not valid. Ask for a new one.")
      }
      let action: HTTPAction =
        path.count == 1 && request.isRead
        ? .respond(WebPage.response()) : try routes(request, Array(path.dropFirst()))
      guard case .respond(let response) = action else { return action }
      return .respond(withSafetyHeaders(response))
    }

    func response(for error: any Error) -> HTTPResponse { withSafetyHeaders(Refusal(error).response) }

    private func withSafetyHeaders(_ response: HTTPResponse) -> HTTPResponse {
      var response: HTTPResponse = response
      let defaults: [String: String] = [
        "Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
      ]
      response.headers.merge(defaults) { own, _ in own }
      return response
    }
  }

  /// What the user must know before passing a link on.
  package static let caution: String =
    "the link is plain HTTP: anyone who can watch this network can use it, and read or change the files."

  /// One for each address of this machine that a browser could use, the likeliest first.
  package let links: [String]
  private let server: HTTPServer

  init(port: UInt16, interfaces: [String], stall: Duration = HTTPLimits.stall, routes: @escaping Routes)
    throws
  {
    let prefix: SecretPrefix = SecretPrefix(routes: routes)
    let server: HTTPServer = try HTTPServer(port: port, interfaces: interfaces, stall: stall, handler: prefix)
    self.server = server
    links = browserHosts(on: interfaces).map {
      "http://\(Address(host: $0, port: server.port))/\(prefix.token.text)"
    }
  }

  /// The first link as a QR code for a terminal.
  package func codeLines(inColour: Bool, within columns: Int?) throws -> [String] {
    try QRCode(links.first ?? "").lines(inColour: inColour, within: columns)
  }

  func stop() async { await onBlockingThreads { server.stop() } }
}

extension HTTPRequest {
  var isRead: Bool { method == "GET" || method == "HEAD" }

  /// A browser has no key, so it is only ever a guest at an address.
  var browser: Device { Device(id: DeviceID(kind: .anonymous, text: clientHost), name: "browser") }
}
