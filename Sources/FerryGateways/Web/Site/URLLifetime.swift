import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// When a link ends, and whether another follows it. The page and a share keep to the same rules.
///
/// A link ends with its network, and when it is idle. With `web` set it may be idle, and the next network gets a new one.
struct URLLifetime: Sendable {
  let service: Service
  /// Nil if the link may be idle for any time.
  let idle: Duration?
  /// Is given the links whenever the first differs from the one that the user saw.
  let show: @Sendable ([String]) -> Void

  var isRenewed: Bool { service.home.settings.web }

  /// Returns when the link must end, with a sentence that says why.
  func waitForEnd(of site: WebSite) async throws -> String {
    try await race(
      {
        try await followNetwork(of: site)
        return "The link has ended, because this machine has left its network."
      },
      {
        guard let idle, !isRenewed else { try await untilCancelled() }
        try await site.activity.waitUntilIdle(for: idle)
        return "The link has ended, because nobody has used it for an hour."
      })
  }

  /// Calls `open` as soon as there is a network, and shows the links that it returns, if any.
  func renew(by open: () async throws -> [String]) async throws {
    try await untilNetwork {
      guard PageNetworks.exist(on: service.home.settings.interfaces) else { return false }
      do {
        let links: [String] = try await open()
        if !links.isEmpty { show(links) }
        return true
      } catch {
        try Task.checkCancellation()
        service.report(.warning("there is no link on this network: \(error)"))
        return false
      }
    }
  }

  private func followNetwork(of site: WebSite) async throws {
    var shown: String? = site.firstURL
    try await untilNetwork {
      let links: [String] = site.links
      guard let first = links.first else { return true }
      if exchange(&shown, with: first) != first { show(links) }
      return false
    }
  }

  /// Tries `condition` now, and after each change of the network.
  private func untilNetwork(_ condition: () async throws -> Bool) async throws {
    let changes: AsyncStream<Void> = service.node.networkChanges
    if try await condition() { return }
    for await _ in changes where try await condition() { return }
    throw CancellationError()
  }
}
