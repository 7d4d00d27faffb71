import FerryHome
import NearbyPlatform

/// Collects the events of every command of one home, including commands that start later, for
/// `ferry status --follow`. Every transfer that it reports as running gets a final event, even if its command
/// is killed.
package struct EventFollower: Sendable {
  private let commands: RunningCommands
  private let outlastsCommands: Bool
  private let events = EventQueue()

  /// Creates a follower. If `outlastsCommands` is false, `run` returns when the last command that it has seen
  /// exits.
  package init(_ home: Home, outlastsCommands: Bool) {
    commands = RunningCommands(home)
    self.outlastsCommands = outlastsCommands
  }

  package func run(_ report: @escaping @Sendable ([Event]) -> Void) async throws {
    try await events.reading(with: report) {
      try await race(
        { try await commands.meetEach { try await follow($1) } },
        { try await commands.connected.wait { !outlastsCommands && $0?.isEmpty == true } })
    }
  }

  /// Forwards one command's events until that command exits. It then adds final events for the transfers and
  /// queues that were still running, because the command may not have reported their end.
  private func follow(_ line: ControlEndpoint.Line) async throws {
    var transfers: [String: TransferStatus] = [:]
    var queues: [Flow: QueueStatus] = [:]
    try await ControlEndpoint.perform(.follow, on: line) { reply, _ in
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
