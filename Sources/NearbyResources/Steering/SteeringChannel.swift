import Nearby
import NearbyWire

/// A resource channel that carries only `SteeringNote`s, in both directions. The sender of the items opens
/// it.
///
/// Notes arrive in order, but only an answer proves that a note has arrived. One task at a time may call
/// `receive`.
package final class SteeringChannel: Sendable {
  package let peer: Peer
  private let channel: TransferChannel

  init(_ channel: TransferChannel) {
    self.channel = channel
    peer = channel.peer
  }

  /// Sends any number of notes. The call waits while the peer is not reading.
  package func send(_ notes: [SteeringNote]) async throws {
    for page in notes.batches(of: ResourceLimits.pageBytes / SteeringEntry.largestSize) {
      try await channel.send(.steering(page.map(\.entry)))
    }
  }

  /// Waits for the next notes, and returns at least one. Throws once the channel is closed or lost.
  package func receive() async throws -> [SteeringNote] {
    do {
      while true {
        guard case .steering(let entries) = try await channel.receive().message else {
          throw WireError("a steering channel carries only steering")
        }
        let notes: [SteeringNote] = entries.compactMap(SteeringNote.init)
        if !notes.isEmpty { return notes }
      }
    } catch let error as WireError {
      throw await channel.fail(error)
    }
  }

  /// Closes the channel. Notes that were already passed to `send` are still transmitted.
  package func close() { channel.links.close() }
}
