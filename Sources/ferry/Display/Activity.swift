import FerryHome

/// The transfers and drops that are in progress, as reconstructed from events. `Screen` updates it under its
/// lock, and `ProgressBar` draws it.
struct Activity: Sendable {
  /// The devices to which one item is being sent, for a note such as "2 of 5 devices".
  struct FanOut: Sendable {
    /// The devices whose transfer of the item has not ended.
    var running: Set<DeviceID> = []
    /// The devices to which the item has been delivered.
    var reached: Set<DeviceID> = []
    var devices: Set<DeviceID> = []
  }

  /// The drops that have several items, oldest first.
  private(set) var queues: [QueueStatus] = []
  /// The receivers of each outgoing item, by the item's name.
  private(set) var spreads: [String: FanOut] = [:]
  /// The transfer that each drop completed most recently.
  private(set) var latest: [Flow: TransferStatus] = [:]
  /// The transfers in progress by ID, each with a number that orders them by their first event.
  private var running: [String: (order: Int, status: TransferStatus)] = [:]
  private var eventCount: Int = 0

  /// The transfers in progress, oldest first.
  var transfers: [TransferStatus] { running.values.sorted { $0.order < $1.order }.map(\.status) }

  /// Updates the transfers and drops in progress with one event.
  mutating func note(_ event: Event) {
    if let transfer = event.runningTransfer {
      eventCount += 1
      running[transfer.id] = (running[transfer.id]?.order ?? eventCount, transfer)
      guard transfer.direction == .outgoing else { return }
      spreads[transfer.name, default: FanOut()].running.insert(transfer.peer.id)
      spreads[transfer.name]?.devices.insert(transfer.peer.id)
    } else if let transfer = event.endedTransfer {
      running[transfer.id] = nil
      if transfer.bytes == transfer.total { latest[transfer.flow] = transfer }

      guard transfer.direction == .outgoing, var fanOut = spreads.removeValue(forKey: transfer.name) else {
        return
      }
      fanOut.running.remove(transfer.peer.id)
      guard !fanOut.running.isEmpty else { return }
      fanOut.devices.insert(transfer.peer.id)
      if case .delivered = event { fanOut.reached.insert(transfer.peer.id) }
      spreads[transfer.name] = fanOut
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
