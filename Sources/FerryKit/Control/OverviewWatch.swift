import FerryHome
import NearbyPlatform

/// Keeps the overview of every command of one home, whenever it starts, and takes over their notices.
package struct OverviewWatch: Sendable {
  /// By the name of the command's socket.
  package let overviews = Watched<[[UInt8]: Overview]>([:])
  private let home: Home

  package init(_ home: Home) { self.home = home }

  /// Works until cancelled.
  package func run(notify: @escaping @Sendable (Notice) async -> Void) async throws {
    try await RunningCommands(home).meetEach { endpoint, line in
      defer { overviews.update { $0[endpoint.name] = nil } }
      // A command of another version gives none, and `ControlClient` says so.
      try? await ControlEndpoint.converse(.overview, on: line) { reply, _ in
        if case .overview(let overview) = reply { overviews.update { $0[endpoint.name] = overview } }
        if case .notice(let notice) = reply { await notify(notice) }
      }
    }
  }
}
