import FerryHome

/// What is under way, as the events have told it.
struct Activity: Sendable {
  /// An item that goes to several devices.
  struct Spread: Sendable {
    var running: Set<DeviceID> = []
    var reached: Set<DeviceID> = []
    var devices: Set<DeviceID> = []
  }

  /// Those of several items, oldest first.
  private(set) var queues: [QueueStatus] = []
  /// By the item's name.
  private(set) var spreads: [String: Spread] = [:]
  /// The item that each queue got across last.
  private(set) var latest: [Flow: TransferStatus] = [:]
  private var running: [String: (order: Int, status: TransferStatus)] = [:]
  private var arrivals: Int = 0

  /// Oldest first.
  var transfers: [TransferStatus] { running.values.sorted { $0.order < $1.order }.map(\.status) }

  mutating func note(_ event: Event) {
    if let transfer = event.runningTransfer {
      arrivals += 1
      running[transfer.id] = (running[transfer.id]?.order ?? arrivals, transfer)
      guard transfer.direction == .outgoing else { return }
      spreads[transfer.name, default: Spread()].running.insert(transfer.peer.id)
      spreads[transfer.name]?.devices.insert(transfer.peer.id)
    } else if let transfer = event.endedTransfer {
      running[transfer.id] = nil
      if transfer.bytes == transfer.total { latest[transfer.flow] = transfer }

      guard transfer.direction == .outgoing, var spread = spreads.removeValue(forKey: transfer.name) else {
        return
      }
      spread.running.remove(transfer.peer.id)
      guard !spread.running.isEmpty else { return }
      spread.devices.insert(transfer.peer.id)
      if case .delivered = event { spread.reached.insert(transfer.peer.id) }
      spreads[transfer.name] = spread
    } else if case .queue(let queue) = event {
      if let index = queues.firstIndex(where: queue.isSame) {
        queues[index] = queue
      } else {
        queues.append(queue)
      }
    } else if case .queueEnded(let queue) = event {
      queues.removeAll(where: queue.isSame)
      latest[queue.flow] = nil
    }
  }
}

extension QueueStatus {
  fileprivate func isSame(as other: QueueStatus) -> Bool { process == other.process && flow == other.flow }
}
