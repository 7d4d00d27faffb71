/// Everything that is going to one device, or coming from it, at one moment.
package struct QueueStatus: Hashable, Sendable, Codable {
  /// The command that has it in hand. Several may work with one device.
  package let process: Int32
  package let direction: TransferStatus.Direction
  package var peer: Device
  package var phase: TransferStatus.Phase = .waiting
  package var reason: String?
  package var items: Int = 0
  package var itemsDone: Int = 0
  package var bytes: Int64 = 0
  /// Nil with a stream among the items.
  package var total: Int64?
  package var bytesPerSecond: Int64?

  package init(process: Int32, direction: TransferStatus.Direction, peer: Device) {
    self.process = process
    self.direction = direction
    self.peer = peer
  }

  package var isDone: Bool { itemsDone >= items }
  package var flow: Flow { Flow(device: peer.id, direction: direction) }
}

/// A device and a direction: what the transfers of one queue have in common.
package struct Flow: Hashable, Sendable {
  package let device: DeviceID
  package let direction: TransferStatus.Direction

  package init(device: DeviceID, direction: TransferStatus.Direction) {
    self.device = device
    self.direction = direction
  }
}

extension TransferStatus {
  package var flow: Flow { Flow(device: peer.id, direction: direction) }
}
