import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

/// Offers files for download to browsers that have the link.
package final class WebShare: ServiceRole {
  /// Makes each download a transfer of its own.
  private struct SeparateDownloads: DownloadTracker {
    let service: Service
    /// Reports the downloads that have ended.
    let tasks = TaskQueue()

    func begin(_ item: Catalog.Item, range: Range<Int64>, of length: Int64, for browser: Device)
      -> DownloadProgress
    {
      let transfer: TrackedTransfer = service.transfers.begin(
        .outgoing, name: printable(item.fileName), peer: browser, total: range.upperBound - range.lowerBound)
      return DownloadProgress(transfer: transfer) {
        transfer.advance(to: $0 - range.lowerBound)
      } end: { ending in
        tasks.add {
          switch ending {
          case .acknowledged: await transfer.endDelivered()
          case .failed(let error): await transfer.fail("\(error)")
          case .stopped:
            await transfer.endCancelled(
              transfer.isCancelled ? "it was cancelled on this device" : "the download stopped")
          }
        }
      }
    }

    func cannotOpen(because error: any Error) {
      service.report(.warning("\(error). Run ferry share again to offer it as it is now."))
    }
  }

  /// Nil between two networks.
  private let site: Locked<WebSite?>
  private let makeSite: @Sendable () async throws -> WebSite
  private let downloads: SeparateDownloads
  private let expiry: Duration?
  private let lifetime: URLLifetime

  /// `resource` must be scanned files. With `expiry` the share ends after that long, idle or not. `show` is given
  /// the links when they change.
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
    downloads = SeparateDownloads(service: lifetime.service)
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

  /// The likeliest first.
  package var links: [String] { site.withLock { $0 }?.links ?? [] }

  package func run() async {
    do {
      let end: Void? = try await within(expiry) { try await self.serve() }
      if end == nil { lifetime.service.report(.notice("The link has expired.")) }
    } catch {
      // It was cancelled.
    }
    await stopSite()
    await downloads.tasks.finish()
  }

  package func describe(in status: inout ServiceStatus) { status.gateways["share"] = links.first }

  /// Returns when a link has ended and no other is to follow.
  private func serve() async throws {
    while let current = site.withLock({ $0 }) {
      let reason: String = try await lifetime.waitForEnd(of: current)
      await stopSite()
      lifetime.service.report(.notice(reason))
      guard lifetime.isRenewed else { return }
      try await lifetime.renew {
        let next: WebSite = try await makeSite()
        site.withLock { $0 = next }
        return next.links
      }
    }
  }

  private func stopSite() async { await site.withLock { exchange(&$0, with: nil) }?.stop() }
}
