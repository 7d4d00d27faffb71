import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// One item of an attempt, for code that moves its bytes without the engine: the gateways and standard output.
package struct TrackedTransfer: Sendable {
  let item: ResourceID
  let id: TransferID
  let attempt: Attempt
  /// What stands for its status once it has ended.
  let firstStatus: TransferStatus
  let registry: TransferRegistry
  /// For a gateway's incoming transfer.
  var permit: Permit?

  package var status: TransferStatus {
    registry.read { table in table.rows[id].map(table.status) } ?? firstStatus
  }
  package var isPaused: Bool { attempt.control.isPaused }
  package var isCancelled: Bool { attempt.withdrawal(of: item)?.code == .cancelled }
  /// Whether it is cancelled or put off, and so is to leave the attempt.
  package var isWithdrawn: Bool { attempt.withdrawal(of: item) != nil }

  package func advance(to bytes: Int64) { attempt.advance(item, to: bytes) }

  /// Says that the transfer is held up but may go on.
  package func wait(because reason: String) { attempt.wait(.note(reason), for: item) }

  /// Returns at once if the transfer is not paused, and also when it is cancelled.
  package func waitWhilePaused() async throws {
    if isPaused { try await race(attempt.control.waitWhilePaused, waitUntilCancelled) }
  }

  @Sendable package func waitUntilCancelled() async throws { try await attempt.control.waitUntilCancelled() }

  // MARK: Ending one that is alone in its attempt. Only the first call counts.

  package func fail(_ reason: String) async { await end(.failed(reason)) }

  package func endCancelled(_ reason: String) async { await end(.cancelled(reason)) }

  /// For a download, which has no receipt.
  package func endDelivered() async { await end(.delivered(Receipt(bytes: status.total ?? status.bytes))) }

  func end(_ ending: TransferEnding) async {
    attempt.settle([(item, .ended(ending))])
    await attempt.finish()
  }
}

extension TransferRegistry {
  /// Begins a gateway's transfer, which the caller must end.
  package func begin(
    _ direction: TransferStatus.Direction, name: String, peer: Device, total: Int64?, entryCount: Int = 1
  ) -> TrackedTransfer {
    begin(direction, name: name, peer: peer, total: total, entryCount: entryCount, as: .random, under: nil)
  }

  func begin(
    _ direction: TransferStatus.Direction, name: String, peer: Device, total: Int64?, entryCount: Int,
    as id: TransferID, under permit: Permit?
  ) -> TrackedTransfer {
    let item = ResourceID()
    return update { table in
      table.introduce(store.device(peer.id, calling: peer.name))
      var record: TransferRecord = table.makeRecord(
        of: item, in: Flow(device: peer.id, direction: direction), named: printable(name), origin: .momentary,
        id: id)
      record.isShown = permit?.question == id
      let row: TransferRow = table.enter(record, saving: .later)
      let number = Int(table.count())
      let attempt = Attempt(number, at: [(item, id)], isResumable: false, in: self)
      if record.wish == .pause { attempt.control.pause() }
      table.apply(
        .began(attempt: number, 0, ItemSize(bytes: total, entries: entryCount, files: entryCount)), to: row)
      if direction == .incoming, !exchange(&row.record.isShown, with: true) {
        table.work.tasks.append(.report(table.event(.offer, of: row)))
      }
      if let permit { table.hold(id, to: permit, size: total) }
      return TrackedTransfer(
        item: item, id: id, attempt: attempt, firstStatus: table.status(of: row), registry: self,
        permit: permit)
    }
  }
}
