import NearbyPlatform
import NearbyPlatformHTTP

/// Knows when a link was last used. `WebSite` tells it of each request, and one counts for as long as its body lasts.
final class PageActivity: Sendable {
  private struct State {
    var openBodies: Int = 0
    var lastUse: ContinuousClock.Instant = .now
  }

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

  func noteUse(openBodies change: Int = 0) {
    state.withLock {
      $0.openBodies += change
      $0.lastUse = .now
    }
  }

  /// The same action, whose body counts as use until it is closed.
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
