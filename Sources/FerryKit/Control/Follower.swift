import FerryHome
import NearbyPlatform

/// `ferry status --follow`: the events of every command of one home, whenever it starts.
package struct Follower: Sendable {
  private let commands: RunningCommands
  private let outlastsCommands: Bool
  private let events = EventQueue()

  /// Without `outlastsCommands` it ends when the last command that it has seen stops.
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

  /// A command that stops may not get to say so, and what it had in hand must not seem to go on.
  private func follow(_ line: ControlEndpoint.Line) async throws {
    var transfers: [String: TransferStatus] = [:]
    var queues: [Flow: QueueStatus] = [:]
    try await ControlEndpoint.converse(.follow, on: line) { reply, _ in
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
