import FerryHome
import NearbyPlatform

/// Keeps the latest `Overview` of every command of one home, including commands that start later. The window
/// uses it, and also receives those commands' notices through it.
package struct OverviewWatch: Sendable {
  /// The latest overview of each running command, keyed by the name of its control socket.
  package let overviews = Watched<[[UInt8]: Overview]>([:])
  private let home: Home

  package init(_ home: Home) { self.home = home }

  /// Updates `overviews` and passes each notice to `notify`, until cancelled.
  package func run(notify: @escaping @Sendable (Notice) async -> Void) async throws {
    try await RunningCommands(home).meetEach { endpoint, line in
      defer { overviews.update { $0[endpoint.name] = nil } }
      // A command of another version sends no overview. That error is ignored here, because `ControlClient`
      // reports it.
      try? await ControlEndpoint.perform(.overview, on: line) { reply, _ in
        if case .overview(let overview) = reply { overviews.update { $0[endpoint.name] = overview } }
        if case .notice(let notice) = reply { await notify(notice) }
      }
    }
  }
}
