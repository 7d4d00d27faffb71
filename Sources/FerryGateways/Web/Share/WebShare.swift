import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

/// The service role behind `ferry share`: it offers files for download to any browser that has its URL. The
/// files are fixed when the share starts. It runs at most one `WebSite` at a time, and each new site has a
/// new URL token.
package final class WebShare: ServiceRole {
  /// The running site. It is nil after a URL has ended, until the next network gets a new site.
  private let site: Locked<WebSite?>
  private let makeSite: @Sendable () async throws -> WebSite
  private let downloads: ShareDownloads
  private let expiry: Duration?
  private let lifetime: URLLifetime

  /// Starts serving `resource`, which must consist of scanned files.
  ///
  /// With `expiry`, the share ends after that time, whether or not it is in use. With `mayMove`, it takes a
  /// free port if another program has the configured one. `show` is called with the URLs when they change.
  package convenience init(
    _ resource: Resource, service: Service, expiry: Duration?, mayMove: Bool,
    show: @escaping @Sendable ([String]) -> Void
  ) async throws {
    let lifetime = URLLifetime(
      service: service, idle: expiry == nil ? GatewayLimits.urlIdle : nil, show: show)
    try await self.init(resource, lifetime: lifetime, expiry: expiry, mayMove: mayMove)
  }

  init(_ resource: Resource, lifetime: URLLifetime, expiry: Duration?, mayMove: Bool) async throws {
    let home: Home = lifetime.service.home
    guard let source = resource.tree else { throw FerryError(.usage, "only files and folders can be shared") }
    downloads = ShareDownloads(lifetime.service)
    self.expiry = expiry
    self.lifetime = lifetime
    let endpoints = DownloadEndpoints(
      catalog: Catalog(source, device: home.settings.name), tracker: downloads,
      limit: home.settings.limit.map(RateLimit.init(bytesPerSecond:)))
    makeSite = {
      try await WebSite(in: home, reach: .port(mayMove: mayMove)) {
        .respond(try endpoints.respond(to: $0, path: $1))
      }
    }
    site = Locked(try await makeSite())
  }

  /// The share's URLs, with the one most likely to work first. The list is empty while no site is running.
  package var urls: [String] { site.withLock { $0 }?.urls ?? [] }

  package func run() async {
    do {
      let end: Void? = try await within(expiry) { try await self.serve() }
      if end == nil { lifetime.service.report(.notice("The URL has expired.")) }
    } catch {
      // Only cancellation throws here, and the site must be stopped in that case too.
    }
    await stopSite()
    await downloads.finish()
  }

  package func describe(in status: inout ServiceStatus) { status.gateways["share"] = urls.first }

  /// Replaces the site after each change of network, if the settings ask for that. Returns once a URL has
  /// ended and will not be replaced.
  private func serve() async throws {
    while let current = site.withLock({ $0 }) {
      let reason: String = try await lifetime.waitForEnd(of: current)
      await stopSite()
      lifetime.service.report(.notice(reason))
      guard lifetime.isRenewed else { return }
      try await lifetime.renew {
        let next: WebSite = try await makeSite()
        site.withLock { $0 = next }
        return next.urls
      }
    }
  }

  private func stopSite() async {
    let current: WebSite? = site.withLock { exchange(&$0, with: nil) }
    await current?.stop()
  }
}
