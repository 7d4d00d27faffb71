import NearbyPlatformHTTP
import NearbyResources

/// Answers a browser's requests for a `Catalog`: its listing, one item, or all items as a ZIP archive.
/// `WebShare` and `VisitorSend` call it on the connections' threads. It reports every download that it starts
/// to `tracker`.
struct DownloadEndpoints: Sendable {
  let catalog: Catalog
  let tracker: any DownloadTracker
  let limit: RateLimit?

  func respond(to request: HTTPRequest, path: [Substring]) throws -> HTTPResponse {
    guard request.isRead else { throw Refusal(405, "This URL is only for downloading.") }
    if path == ["info"] {
      return HTTPResponse(headers: ["Content-Type": "application/json"], body: .bytes(catalog.listing))
    }
    if path == ["all"] { return try serve(catalog.everything, request) }
    guard path.count == 2, path[0] == "items", let index = Int(path[1]), catalog.items.indices.contains(index)
    else { throw Refusal.notFound }
    return try serve(catalog.items[index], request)
  }

  private func serve(_ item: Catalog.Item, _ request: HTTPRequest) throws
    -> HTTPResponse
  {
    let content: any Download
    do {
      content = try catalog.open(item)
    } catch {
      tracker.cannotOpen(because: error)
      throw Refusal(410, "The file has changed or gone since it was shared.")
    }
    let tag: String = catalog.entityTag
    var response = HTTPResponse(headers: [
      "Content-Type": item.isArchive ? "application/zip" : "application/octet-stream",
      "Content-Disposition": item.disposition, "Accept-Ranges": "bytes", "ETag": tag,
    ])
    var range: Range<Int64> = 0..<content.length
    // A client that holds part of other content must get the whole body, whatever range it asks for.
    let isSameContent: Bool = (request.header("If-Range") ?? tag) == tag
    switch ByteRange(header: isSameContent ? request.header("Range") : nil, length: content.length) {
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
      let progress: DownloadProgress = tracker.begin(
        item, range: range, of: content.length, for: request.browser)
      body = TrackedDownload(content, range: range, request: request, progress: progress, limit: limit)
      // The server can tell that the browser has received every byte only when the browser closes the
      // connection.
      response.headers["Connection"] = "close"
    }
    response.body = .stream(body, length: length)
    return response
  }
}
