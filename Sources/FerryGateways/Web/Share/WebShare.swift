import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Offers files for download to browsers that have the link.
package final class WebShare: ServiceRole {
  package let site: WebSite
  private let endpoints: DownloadEndpoints
  private let lifetime: Duration?

  /// `resource` must be scanned files. With `lifetime` the share ends by itself after that long.
  package init(_ resource: Resource, service: Service, lifetime: Duration?, mayMove: Bool) throws {
    let settings: Settings = service.home.settings
    guard let source = resource.tree else { throw FerryError(.usage, "only files and folders can be shared") }
    let endpoints: DownloadEndpoints = DownloadEndpoints(
      catalog: Catalog(source, device: settings.name), service: service,
      limit: settings.limit.map(RateLimit.init(bytesPerSecond:)))
    self.endpoints = endpoints
    self.lifetime = lifetime
    func open(port: UInt16) throws -> WebSite {
      try WebSite(port: port, interfaces: settings.interfaces) {
        .respond(try endpoints.respond(to: $0, path: $1))
      }
    }
    site = try explainingPort(settings.webPort, option: "--web-port") {
      do {
        return try open(port: settings.webPort)
      } catch let error as SystemError where error.isPortTaken && mayMove {
        return try open(port: 0)
      }
    }
  }

  package func run() async {
    if let lifetime { try? await Task.sleep(for: lifetime) } else { try? await untilCancelled() }
    if !Task.isCancelled { endpoints.service.report(.notice("The link has expired.")) }
    await site.stop()
    await endpoints.tasks.finish()
  }

  package func describe(in status: inout ServiceStatus) { status.gateways["share"] = site.links.first }
}
