import FerryHome
import NearbyPlatform

/// Connects once to every command of one home, including commands that start later. Long-lived subscribers
/// such as `EventFollower` and `OverviewWatch` use it.
struct RunningCommands: Sendable {
  /// How often the control folder is listed when inotify is not available.
  private static let pollInterval: Duration = .milliseconds(500)

  /// The names of the sockets that are connected. It is nil until the first connection, and empty once all
  /// commands have exited.
  let connected = Watched<Set<[UInt8]>?>(nil)
  private let home: Home

  init(_ home: Home) { self.home = home }

  /// Calls `handle` in a new task for each command's connection, until cancelled.
  func meetEach(_ handle: @escaping @Sendable (ControlEndpoint, ControlEndpoint.Line) async throws -> Void)
    async throws
  {
    let watch = try? FolderWatch()
    try await withThrowingDiscardingTaskGroup { group in
      while true {
        // The watch is added before the folder is listed, so a socket that appears in between is not missed.
        let isWatched: Bool = (try? watch?.add(home.controlFolder)) != nil
        for endpoint in try await ControlEndpoint.all(in: home)
        where connected.value?.contains(endpoint.name) != true {
          // A socket that refuses the connection was left behind by a killed command.
          guard let line = try endpoint.connect() else { continue }
          connected.update { $0 = ($0 ?? []).union([endpoint.name]) }
          group.addTask {
            try await handle(endpoint, line)
            connected.update { $0?.remove(endpoint.name) }
          }
        }
        if isWatched { _ = await watch?.next() } else { try await Task.sleep(for: Self.pollInterval) }
        try Task.checkCancellation()
      }
    }
  }
}
