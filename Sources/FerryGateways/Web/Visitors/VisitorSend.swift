import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources
import NearbyWire

/// One resource on its way to a visitor. The sending command serves it itself, at a link that only this visitor
/// is told, and so sees what is downloaded.
final class VisitorSend: DownloadTracker {
  private struct State {
    var downloads: Int = 0
    var taken: Set<Int> = []
    /// Everything is downloaded, or the text is shown.
    var isComplete: Bool = false
    var isDeclined: Bool = false
    var hasVisitorLeft: Bool = false
    var failure: (any Error)?

    /// A download goes on after its page has been closed.
    var isSettled: Bool { failure != nil || downloads == 0 && (isComplete || isDeclined || hasVisitorLeft) }
  }

  private let resource: Resource
  /// Nil for a text.
  private let catalog: Catalog?
  private let transfer: TrackedTransfer
  private let home: Home
  private let state = Watched<State>(State())
  /// Apart from the state, since a change to that wakes those who wait.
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
    try? await waitUntilSettled(showing: handout)
    // What the stopping of the site breaks off is no news.
    let last: State = state.value
    await site.stop()
    handout.update {
      $0.taken = last.taken.sorted()
      $0.state = last.isComplete ? .delivered : last.isDeclined ? .declined : .withdrawn
    }
    _ = try? await within(GatewayLimits.neighbourTime) { try await tasks.waitUntilIdle() }
    await tasks.stop()
    return try receipt(after: last)
  }

  /// Also returns when nothing has been downloaded for a long time.
  private func waitUntilSettled(showing handout: Watched<Handout>) async throws {
    while true {
      let seen: State = state.value
      if seen.isSettled { return }
      handout.update {
        $0.taken = seen.taken.sorted()
        $0.state = seen.downloads > 0 ? .downloading : .offered
      }
      let change: Void? = try await within(seen.downloads > 0 ? nil : GatewayLimits.browserIdle) { [state] in
        try await state.wait { $0.isSettled || $0.downloads != seen.downloads || $0.taken != seen.taken }
      }
      if change == nil { return }
    }
  }

  private func receipt(after last: State) throws -> Receipt {
    if last.isComplete { return Receipt(bytes: resource.totalBytes ?? 0, skipped: resource.leftOut) }
    try Task.checkCancellation()
    if let failure = last.failure { throw failure }
    let reason: String =
      last.isDeclined
      ? "its user said no"
      : last.hasVisitorLeft ? "the page was closed before it was downloaded" : "nobody downloaded it in time"
    guard let items = catalog?.items, !last.taken.isEmpty else {
      if last.hasVisitorLeft && !last.isDeclined { throw FerryError(.unreachable, reason) }
      throw NearbyError(.declined, reason)
    }
    let missing: [Omission] = items.indices.filter { !last.taken.contains($0) }.map {
      Omission(path: LocalPath(bytes: items[$0].name), reason: reason)
    }
    return Receipt(bytes: last.taken.reduce(0) { $0 + items[$1].size }, skipped: resource.leftOut + missing)
  }

  // MARK: The browser's requests

  private func respond(to request: HTTPRequest, path: [Substring], limit: RateLimit?) throws -> HTTPResponse {
    switch (request.method, path, catalog) {
    case ("POST", ["decline"], _): state.update { $0.isDeclined = true }
    case (_, _, let catalog?):
      return try DownloadEndpoints(catalog: catalog, tracker: self, limit: limit).respond(
        to: request, path: path)
    case ("GET", ["info"], nil): return HTTPResponse(json: ["text": resource.text])
    case ("POST", ["shown"], nil): state.update { $0.isComplete = true }
    default: throw Refusal.notFound
    }
    return HTTPResponse(status: 204)
  }

  func begin(_ item: Catalog.Item, range: Range<Int64>, of length: Int64, for browser: Device)
    -> DownloadProgress
  {
    state.update { $0.downloads += 1 }
    return DownloadProgress(transfer: transfer) { [self] position in
      let bytes: Int64 = coverage.withLock {
        $0.advance(item, to: position)
        return $0.bytesSent
      }
      transfer.advance(to: min(bytes, resource.totalBytes ?? 0))
    } end: { [self] ending in
      state.update { state in
        coverage.withLock {
          $0.record(ending, of: item, range: range, length: length)
          state.taken = $0.taken
          state.isComplete = $0.isComplete
        }
        state.downloads -= 1
        if case .failed(let error) = ending { state.failure = state.failure ?? error }
        if state.downloads == 0, !state.isSettled, !transfer.isWithdrawn {
          transfer.wait(because: "waiting for the rest to be downloaded")
        }
      }
    }
  }

  func cannotOpen(because error: any Error) { state.update { $0.failure = $0.failure ?? error } }
}
