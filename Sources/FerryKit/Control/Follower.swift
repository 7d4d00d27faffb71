import FerryHome
import NearbyPlatform

/// `ferry status --follow`: the events of every command of one home, whenever it starts.
package struct Follower: Sendable {
  /// Without inotify, new commands are looked for this often.
  private static let lookInterval: Duration = .milliseconds(500)

  private let home: Home
  private let outlastsCommands: Bool
  private let events: EventQueue = EventQueue()
  /// The sockets being listened to. Nil until there has been one.
  private let followed: Watched<Set<[UInt8]>?> = Watched(nil)

  /// Without `outlastsCommands` it ends when the last command that it has seen stops.
  package init(_ home: Home, outlastsCommands: Bool) {
    self.home = home
    self.outlastsCommands = outlastsCommands
  }

  package func run(_ report: @escaping @Sendable ([Event]) -> Void) async throws {
    try await events.reading(with: report) {
      try await race(followEachCommand) {
        try await followed.wait { !outlastsCommands && $0?.isEmpty == true }
      }
    }
  }

  @Sendable private func followEachCommand() async throws {
    let watch: FolderWatch? = try? FolderWatch()
    try await withThrowingDiscardingTaskGroup { group in
      while true {
        // Watching comes before listing, so nothing falls between the two.
        let isWatched: Bool = (try? watch?.add(home.controlFolder)) != nil
        for endpoint in try await ControlEndpoint.all(in: home)
        where followed.value?.contains(endpoint.name) != true {
          // A socket that a killed command left behind is no command.
          guard let line = try endpoint.connect() else { continue }
          followed.update { $0 = ($0 ?? []).union([endpoint.name]) }
          group.addTask {
            try await follow(line)
            followed.update { $0?.remove(endpoint.name) }
          }
        }
        if isWatched { _ = await watch?.next() } else { try await Task.sleep(for: Self.lookInterval) }
        try Task.checkCancellation()
      }
    }
  }

  /// A command that stops may not get to say so, and what it had in hand must not seem to go on.
  private func follow(_ line: ControlEndpoint.Line) async throws {
    var transfers: [String: TransferStatus] = [:]
    var queues: [Flow: QueueStatus] = [:]
    try await ControlEndpoint.converse(.follow(withQueues: true), on: line) { reply, _ in
      guard case .event(let event) = reply else { return }
      if let transfer = event.runningTransfer { transfers[transfer.id] = transfer }
      if let transfer = event.endedTransfer { transfers[transfer.id] = nil }
      if case .queue(let queue) = event { queues[queue.flow] = queue }
      if case .queueEnded(let queue) = event { queues[queue.flow] = nil }
      events.add(event)
    }
    for transfer in transfers.values { events.add(.interrupted(transfer)) }
    for queue in queues.values { events.add(.queueEnded(queue)) }
  }
}
