import FerryHome
import NearbyPlatform

/// Connects to every command of one home, whenever it starts.
struct RunningCommands: Sendable {
  /// Without inotify, new commands are looked for this often.
  private static let lookInterval: Duration = .milliseconds(500)

  /// The sockets being listened to. Nil until there has been one.
  let connected = Watched<Set<[UInt8]>?>(nil)
  private let home: Home

  init(_ home: Home) { self.home = home }

  /// Works until cancelled.
  func meetEach(_ converse: @escaping @Sendable (ControlEndpoint, ControlEndpoint.Line) async throws -> Void)
    async throws
  {
    let watch = try? FolderWatch()
    try await withThrowingDiscardingTaskGroup { group in
      while true {
        // Watching comes before listing, so nothing falls between the two.
        let isWatched: Bool = (try? watch?.add(home.controlFolder)) != nil
        for endpoint in try await ControlEndpoint.all(in: home)
        where connected.value?.contains(endpoint.name) != true {
          // A socket that a killed command left behind is no command.
          guard let line = try endpoint.connect() else { continue }
          connected.update { $0 = ($0 ?? []).union([endpoint.name]) }
          group.addTask {
            try await converse(endpoint, line)
            connected.update { $0?.remove(endpoint.name) }
          }
        }
        if isWatched { _ = await watch?.next() } else { try await Task.sleep(for: Self.lookInterval) }
        try Task.checkCancellation()
      }
    }
  }
}
