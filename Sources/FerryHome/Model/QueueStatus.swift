/// A snapshot of a drop: the combined progress of all transfers to one device, or from it. `Drop` computes
/// it, and the progress bars and `ferry status` show it.
package struct QueueStatus: Hashable, Sendable, Codable {
  /// The process ID of the command that runs the drop. Several commands may work with one device at once.
  package let process: Int32
  package let direction: TransferStatus.Direction
  package var peer: Device
  package var phase: TransferStatus.Phase = .waiting
  package var reason: String?
  package var items: Int = 0
  package var itemsDone: Int = 0
  package var bytes: Int64 = 0
  /// The size of all items in bytes, or nil if one of them is a stream.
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

/// A device and a direction, which together identify a drop within one command.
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
