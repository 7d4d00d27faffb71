import FerryHome
import FerryKit
import NearbyPlatform

/// Keeps a service running, and the scene true to it.
final class ServiceKeeper: Sendable {
  /// While so many of the newest records stay the same, the rest are not read again.
  private static let watchedRecords: Int = 25
  private static let startTime: Duration = .seconds(30)
  /// Leaves room for whoever else restarts it, and for the end of the session.
  private static let restartPause: Duration = .seconds(1)
  private static let restartsPerMinute: Int = 4

  let scene = Watched<Scene>(Scene())
  /// While it is, a person attends, and the service is visible to everyone unless another level was chosen.
  let isWindowOpen = Watched<Bool>(false)
  let flags: [String: SettingValue]
  private let opened = Watched<Home?>(nil)

  init(flags: [String: SettingValue]) { self.flags = flags }

  var home: Home { get async throws { try await opened.first { @Sendable in $0 } } }
  var control: ControlClient { get async throws { ControlClient(try await home) } }

  func tryAgain() { scene.update { $0.failure = nil } }

  /// Works until cancelled.
  func run(notify: @escaping @Sendable (Notice) async -> Void) async throws {
    try await persevere {
      let home = try await Home(Configuration(flags: flags).settings)
      opened.set(home)
      let watch = OverviewWatch(home)
      try await race(
        { try await watch.run(notify: notify) }, { await self.mirror(watch, of: home) },
        { try await self.attend(home) },
        { try await self.persevere { try await self.supervise(home) } })
    }
  }

  /// Ends the commands that receive and send from the queue. They keep what a resume needs.
  func stopService() {
    for service in scene.value.overviews.compactMap(\.service)
    where service.inbox != nil || service.outbox != nil {
      ServiceLauncher.terminate(service.process)
    }
  }

  /// After a failure, waits for the user or for a service that somebody else has started.
  private func persevere(_ work: () async throws -> Void) async throws {
    while true {
      do { try await work() } catch {
        try Task.checkCancellation()
        scene.update { $0.failure = FerryError(error).message }
      }
      try await scene.wait { $0.failure == nil || $0.isServed }
      tryAgain()
    }
  }

  private func attend(_ home: Home) async throws {
    while true {
      try await isWindowOpen.wait { $0 }
      try await race(ControlClient(home).attend) { try await self.isWindowOpen.wait { !$0 } }
    }
  }

  private func mirror(_ watch: OverviewWatch, of home: Home) async {
    defer { scene.update { $0.overviews = [] } }
    var newest: [HistoryRecord] = []
    for await overviews in watch.overviews.values {
      var history: [HistoryEntry]?
      if let now = try? await home.store.history(limit: Self.watchedRecords), now != newest,
        let all = try? await home.store.history(limit: HomeLimits.historyRecords)
      {
        newest = now
        history = HistoryEntry.all(of: all)
      }
      scene.update { scene in
        scene.overviews = overviews.values.sorted { $0.service?.process ?? 0 < $1.service?.process ?? 0 }
        scene.history = history ?? scene.history
      }
    }
  }

  private func supervise(_ home: Home) async throws {
    let launcher = ServiceLauncher(settings: home.settings)
    var stops: [ContinuousClock.Instant] = []
    while stops.count <= Self.restartsPerMinute {
      let running: [ServiceStatus] = try await ControlClient(home).services()
      let started: Void? = try await within(Self.startTime) {
        try await race(
          { try await self.scene.wait(until: \.isServed) }, { try await launcher.start(beside: running) })
      }
      guard started != nil else { throw FerryError(.failed, "the service does not answer.") }
      try await scene.wait { !$0.isServed }
      scene.update { $0.stopCount += 1 }
      stops = stops.filter { .now - $0 < .seconds(60) } + [.now]
      try await Task.sleep(for: Self.restartPause)
    }
    throw FerryError(.failed, "the service keeps stopping. \(launcher.log) may say why.")
  }
}
