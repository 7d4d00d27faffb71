import FerryHome
import FerryKit
import NearbyPlatform

/// Decides when a site's URL ends, and whether a new URL replaces it. `WebGateway` and `WebShare` both use
/// it, so the page and a share follow the same rules.
///
/// A URL always ends when this machine leaves its network. By default it also ends when it is idle. With the
/// `web` setting, an idle URL stays valid, and the next network gets a new URL.
struct URLLifetime: Sendable {
  let service: Service
  /// How long the URL may go unused before it ends, or nil for no limit.
  let idle: Duration?
  /// Shows the URLs to the user. It is called whenever the first URL differs from the one last shown.
  let show: @Sendable ([String]) -> Void

  /// Whether a URL that has ended is replaced automatically.
  var isRenewed: Bool { service.home.settings.web }

  /// Waits until the site's URL must end, and returns a sentence for the user that gives the reason.
  func waitForEnd(of site: WebSite) async throws -> String {
    try await race(
      {
        try await followNetwork(of: site)
        return "The URL has ended, because this machine has left its network."
      },
      {
        guard let idle, !isRenewed else { try await untilCancelled() }
        try await site.activity.waitUntilIdle(for: idle)
        return "The URL has ended, because nobody has used it for an hour."
      })
  }

  /// Calls `open` as soon as there is a network, and shows the URLs that it returns. If `open` fails, reports
  /// a warning and tries again after the next change of network.
  func renew(by open: () async throws -> [String]) async throws {
    try await checkOnNetworkChanges {
      guard PageNetworks.exist(on: service.home.settings.interfaces) else { return false }
      do {
        let urls: [String] = try await open()
        if !urls.isEmpty { show(urls) }
        return true
      } catch {
        try Task.checkCancellation()
        service.report(.warning("there is no URL on this network: \(error)"))
        return false
      }
    }
  }

  /// Shows the site's URLs whenever the first URL changes, and returns once this machine has left the site's
  /// network.
  private func followNetwork(of site: WebSite) async throws {
    var shown: String? = site.firstURL
    var hasWarned: Bool = false
    try await checkOnNetworkChanges {
      do {
        try await site.followInterfaces()
      } catch {
        try Task.checkCancellation()
        if !exchange(&hasWarned, with: true) {
          service.report(.warning("the URL does not work on every interface: \(error)"))
        }
      }
      let urls: [String] = site.urls
      guard let first = urls.first else { return true }
      if first != shown { show(urls) }
      shown = first
      return false
    }
  }

  /// Evaluates `condition` at once and after each change of network, and returns when it is true.
  private func checkOnNetworkChanges(_ condition: () async throws -> Bool) async throws {
    // Routes count too, because the default route decides which URL comes first. Without the observer a URL
    // still stops working with its network, since the site checks that on each request.
    guard let changes = try? NetworkObserver.shared.changes(of: [.interfaces, .routes]) else {
      if try await !condition() { try await untilCancelled() }
      return
    }
    while try await !condition() { try await changes.next() }
  }
}
