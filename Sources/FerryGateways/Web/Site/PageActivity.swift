import NearbyPlatform
import NearbyPlatformHTTP

/// Tracks when a site's URL was last used, so that `URLLifetime` can end an idle URL. `WebSite` reports each
/// request to it, from any thread. The URL is never idle while a request body or a streamed response is open.
final class PageActivity: Sendable {
  private struct State {
    var openBodies: Int = 0
    var lastUse: ContinuousClock.Instant = .now
  }

  /// A request body that counts as use of the URL until it is closed.
  private final class Upload: HTTPBodySink {
    private let base: any HTTPBodySink
    private let activity: PageActivity

    init(_ base: any HTTPBodySink, for activity: PageActivity) {
      self.base = base
      self.activity = activity
      activity.noteUse(openBodies: 1)
    }

    func append(_ bytes: UnsafeRawBufferPointer) throws { try base.append(bytes) }
    func finish() throws -> HTTPResponse { try base.finish() }

    func close() {
      base.close()
      activity.noteUse(openBodies: -1)
    }
  }

  /// A response body that counts as use of the URL until it is closed.
  private final class Download: HTTPBodySource {
    private let base: any HTTPBodySource
    private let activity: PageActivity

    init(_ base: any HTTPBodySource, for activity: PageActivity) {
      self.base = base
      self.activity = activity
      activity.noteUse(openBodies: 1)
    }

    func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int { try base.read(into: buffer) }

    func close(isComplete: Bool) {
      base.close(isComplete: isComplete)
      activity.noteUse(openBodies: -1)
    }
  }

  private let state = Locked<State>(State())

  /// Restarts the idle timer, and adds `change` to the number of open bodies.
  func noteUse(openBodies change: Int = 0) {
    state.withLock {
      $0.openBodies += change
      $0.lastUse = .now
    }
  }

  /// Returns `action` with its body wrapped, so that the URL counts as in use until the body is closed.
  func tracking(_ action: HTTPAction) -> HTTPAction {
    switch action {
    case .receive(let sink):
      return .receive(Upload(sink, for: self))
    case .respond(var response):
      if case .stream(let source?, let length) = response.body {
        response.body = .stream(Download(source, for: self), length: length)
      }
      return .respond(response)
    }
  }

  func waitUntilIdle(for time: Duration) async throws {
    while true {
      let remaining: Duration = state.withLock { $0.openBodies > 0 ? time : $0.lastUse + time - .now }
      guard remaining > .zero else { return }
      try await Task.sleep(for: remaining)
    }
  }
}
