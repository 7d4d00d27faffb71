import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

/// Offers files for download to browsers that have the link.
package final class WebShare: ServiceRole {
  /// Everything that answering a request needs.
  private struct Counter: Sendable {
    let catalog: Catalog
    let service: Service
    let limit: RateLimit?
    let tasks: TaskQueue = TaskQueue()
  }

  package let site: WebSite
  private let counter: Counter
  private let lifetime: Duration?

  /// `resource` must be scanned files. With `lifetime` the share ends by itself after that long.
  package init(_ resource: Resource, service: Service, lifetime: Duration?, mayMove: Bool) throws {
    let settings: Settings = service.home.settings
    guard let source = resource.tree else { throw FerryError(.usage, "only files and folders can be shared") }
    let counter: Counter = Counter(
      catalog: Catalog(source, device: settings.name), service: service,
      limit: settings.limit.map(RateLimit.init(bytesPerSecond:)))
    self.counter = counter
    self.lifetime = lifetime
    func open(port: UInt16) throws -> WebSite {
      try WebSite(port: port, interfaces: settings.interfaces) {
        .respond(try Self.route($0, $1, at: counter))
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
    if !Task.isCancelled { counter.service.report(.notice("The link has expired.")) }
    await site.stop()
    await counter.tasks.finish()
  }

  package func describe(in status: inout ServiceStatus) { status.gateways["share"] = site.links.first }

  private static func route(_ request: HTTPRequest, _ path: [Substring], at counter: Counter) throws
    -> HTTPResponse
  {
    let catalog: Catalog = counter.catalog
    guard request.isRead else { throw Refusal(405, "This link is only for downloading.") }
    if path == ["info"] {
      return HTTPResponse(headers: ["Content-Type": "application/json"], body: .bytes(catalog.listing))
    }
    if path == ["all"] { return try serve(catalog.everything, request, at: counter) }
    guard path.count == 2, path[0] == "items", let index = Int(path[1]), catalog.items.indices.contains(index)
    else { throw Refusal.notFound }
    return try serve(catalog.items[index], request, at: counter)
  }

  private static func serve(_ item: Catalog.Item, _ request: HTTPRequest, at counter: Counter) throws
    -> HTTPResponse
  {
    let content: any Download
    do {
      content = try counter.catalog.open(item)
    } catch {
      counter.service.report(.warning("\(error). Run ferry share again to offer it as it is now."))
      throw Refusal(410, "The file has changed or gone since it was shared.")
    }
    let tag: String = counter.catalog.entityTag
    var response: HTTPResponse = HTTPResponse(headers: [
      "Content-Type": item.isArchive ? "application/zip" : "application/octet-stream",
      "Content-Disposition": item.disposition, "Accept-Ranges": "bytes", "ETag": tag,
    ])
    var range: Range<Int64> = 0..<content.length
    let asked: String? = request.header("If-Range") ?? tag == tag ? request.header("Range") : nil
    switch ByteRange(header: asked, length: content.length) {
    case .whole:
      break
    case .part(let part):
      range = part
      response.status = 206
      response.headers["Content-Range"] = "bytes \(part.lowerBound)-\(part.upperBound - 1)/\(content.length)"
    case .unsatisfiable:
      return HTTPResponse(status: 416, headers: ["Content-Range": "bytes */\(content.length)"])
    }
    let length: Int64 = range.upperBound - range.lowerBound
    var body: TrackedDownload?
    if request.method == "GET" {
      let transfer: TrackedTransfer = counter.service.transfers.begin(
        .outgoing, name: printable(item.fileName), peer: request.browser, total: length)
      body = TrackedDownload(
        content, range: range, request: request, transfer: transfer, limit: counter.limit,
        tasks: counter.tasks)
    }
    response.body = .stream(body, length: length)
    return response
  }
}
