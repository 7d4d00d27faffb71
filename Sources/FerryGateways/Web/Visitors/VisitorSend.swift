import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources
import NearbyWire

/// Sends one item to a visitor by offering it for download on the visitor's page. `VisitorConnection` creates
/// one for each item.
///
/// The sending command serves the item from its own `WebSite`, so it sees and steers the downloads. Only this
/// visitor receives that site's URL, which stops working when `run` returns.
final class VisitorSend: DownloadTracker {
  private struct State {
    var openDownloads: Int = 0
    /// The number of downloads that have begun.
    var downloadCount: Int = 0
    /// The catalog indices of the items that the browser has downloaded completely.
    var downloaded: Set<Int> = []
    /// Whether the browser has downloaded every item, or has shown the text.
    var isComplete: Bool = false
    var isShown: Bool = false
    /// Whether the visitor wants nothing more: it has declined, skipped the rest, or said that it is done.
    var isDeclined: Bool = false
    var hasVisitorLeft: Bool = false
    var failure: (any Error)?

    /// Whether the send has an outcome. Unless it has failed, it waits for open downloads, because a browser
    /// continues them after the page is closed. A complete download is not yet the end, because the browser may
    /// have discarded it and be about to fetch it again.
    var isOver: Bool { failure != nil || openDownloads == 0 && (isShown || isDeclined || hasVisitorLeft) }

    var finalHandoutState: Handout.State {
      if isComplete { return .delivered }
      return isDeclined ? .declined : .withdrawn
    }
  }

  private let resource: Resource
  /// The files to download, or nil if the item is a text.
  private let catalog: Catalog?
  private let transfer: TrackedTransfer
  private let home: Home
  private let state = Watched<State>(State())
  /// The byte ranges downloaded so far. They are kept outside `state`, because they change with every buffer
  /// and each change to `state` wakes its waiters.
  private let coverage: Locked<DownloadCoverage>

  init(_ resource: Resource, as transfer: TrackedTransfer, home: Home) throws {
    guard resource.tree != nil || resource.text != nil else {
      throw NearbyError(
        .invalidArgument, "a browser must know a file's size in advance. Save the stream to a file first.")
    }
    guard resource.text?.utf8.count ?? 0 <= ResourceLimits.textBytes else {
      throw NearbyError(
        .limitExceeded, "a text may have \(ResourceLimits.textBytes >> 20) MiB. Send it as a file.")
    }
    self.resource = resource
    self.transfer = transfer
    self.home = home
    catalog = resource.tree.map { Catalog($0, device: home.settings.name) }
    coverage = Locked(DownloadCoverage(of: catalog?.items ?? []))
  }

  /// Shows the item on the visitor's page, and serves it until the send is over. Returns a receipt if the
  /// visitor downloaded at least one item or was shown the text, and otherwise throws.
  func run(to visitor: ReachableVisitor, limit: RateLimit?) async throws -> Receipt {
    let site = try await WebSite(in: home, reach: .otherSites) { [self] in
      .respond(try respond(to: $0, path: $1, limit: limit))
    }
    let tasks = TaskQueue()
    let handout = Watched<Handout>(Handout(link: site.token.text))
    tasks.add { [state] in
      do {
        try await visitor.show(handout)
        state.update { $0.hasVisitorLeft = true }
      } catch {
        state.update { $0.failure = $0.failure ?? error }
      }
    }
    let isAndroid: Bool = visitor.sighting.device.name == VisitEndpoints.android
    try? await waitUntilOver(
      showing: handout, refetchTime: isAndroid ? GatewayLimits.androidRefetchTime : GatewayLimits.refetchTime)
    // The state is read before the site stops, so that downloads which the stop breaks off do not affect the
    // outcome.
    let last: State = state.value
    await site.stop()
    handout.update {
      $0.taken = last.downloaded.sorted()
      $0.state = last.finalHandoutState
    }
    _ = try? await within(GatewayLimits.neighbourTime) { try await tasks.waitUntilIdle() }
    await tasks.stop()
    return try receipt(after: last)
  }

  /// Keeps `handout` up to date until the send is over, or until no download has run for
  /// `GatewayLimits.browserIdle`. Once everything has been downloaded, that limit is `refetchTime`.
  private func waitUntilOver(showing handout: Watched<Handout>, refetchTime: Duration) async throws {
    while true {
      let seen: State = state.value
      if seen.isOver { return }
      handout.update {
        $0.taken = seen.downloaded.sorted()
        $0.state = seen.openDownloads > 0 ? .downloading : .offered
      }
      let idleTime: Duration = seen.isComplete ? refetchTime : GatewayLimits.browserIdle
      let change: Void? = try await within(seen.openDownloads > 0 ? nil : idleTime) {
        [state] in
        try await state.wait {
          $0.isOver || $0.openDownloads != seen.openDownloads || $0.downloadCount != seen.downloadCount
            || $0.downloaded != seen.downloaded
        }
      }
      if change == nil { return }
    }
  }

  /// Returns the receipt for a complete or partial download, or throws the reason why nothing was delivered.
  private func receipt(after last: State) throws -> Receipt {
    if last.isComplete { return Receipt(bytes: resource.totalBytes ?? 0, skipped: resource.leftOut) }
    try Task.checkCancellation()
    if let failure = last.failure { throw failure }
    let reason: String =
      if last.isDeclined {
        "its user said no"
      } else if last.hasVisitorLeft {
        "the page was closed before it was downloaded"
      } else {
        "nobody downloaded it in time"
      }
    guard let items = catalog?.items, !last.downloaded.isEmpty else {
      if last.hasVisitorLeft && !last.isDeclined { throw FerryError(.unreachable, reason) }
      throw NearbyError(.declined, reason)
    }
    let missing: [Omission] = items.indices.filter { !last.downloaded.contains($0) }.map {
      Omission(path: LocalPath(bytes: items[$0].name), reason: reason)
    }
    return Receipt(
      bytes: last.downloaded.reduce(0) { $0 + items[$1].size }, skipped: resource.leftOut + missing)
  }

  // MARK: The browser's requests

  private func respond(to request: HTTPRequest, path: [Substring], limit: RateLimit?) throws -> HTTPResponse {
    switch (request.method, path, catalog) {
    case ("POST", ["decline"], _): state.update { $0.isDeclined = true }
    case (_, _, let catalog?):
      return try DownloadEndpoints(catalog: catalog, tracker: self, limit: limit).respond(
        to: request, path: path)
    case ("GET", ["info"], nil): return HTTPResponse(json: ["text": resource.text])
    case ("POST", ["shown"], nil):
      state.update {
        $0.isShown = true
        $0.isComplete = true
      }
    default: throw Refusal.notFound
    }
    return HTTPResponse(status: 204)
  }

  func begin(_ item: Catalog.Item, range: Range<Int64>, of length: Int64, for browser: Device)
    -> DownloadProgress
  {
    state.update {
      $0.openDownloads += 1
      $0.downloadCount += 1
    }
    coverage.withLock { $0.update(item) { $0.begin(range) } }
    return DownloadProgress(transfer: transfer) { [self] position in
      let bytes: Int64 = coverage.withLock {
        $0.update(item) { $0.advance(range, to: position) }
        return $0.bytesSent
      }
      transfer.advance(to: min(bytes, resource.totalBytes ?? 0))
    } end: { [self] ending in
      state.update { state in
        coverage.withLock {
          $0.update(item) { $0.record(ending, of: range, length: length) }
          state.downloaded = $0.taken
          state.isComplete = $0.isComplete
        }
        state.openDownloads -= 1
        if case .failed(let error) = ending { state.failure = state.failure ?? error }
        if state.openDownloads == 0, !state.isOver, !transfer.isWithdrawn {
          transfer.wait(
            because: state.isComplete
              ? "downloaded, and offered a moment longer in case the browser asks again"
              : "waiting for the rest to be downloaded")
        }
      }
    }
  }

  func cannotOpen(because error: any Error) { state.update { $0.failure = $0.failure ?? error } }
}
