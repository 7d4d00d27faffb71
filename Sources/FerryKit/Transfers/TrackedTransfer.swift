import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

/// A handle to one item of an `Attempt`, for code that moves the item's bytes without the transfer engine.
///
/// The gateways and the receiver for standard output use the handle to report progress and to check for a
/// pause or a cancel. It may be used from any thread.
package struct TrackedTransfer: Sendable {
  let item: ResourceID
  let id: TransferID
  let attempt: Attempt
  /// The status when the handle was created, which `status` returns once the record has been removed.
  let firstStatus: TransferStatus
  let registry: TransferRegistry
  /// The permit under which a gateway's incoming transfer was admitted. Other transfers have nil.
  var permit: Permit?

  package var status: TransferStatus {
    registry.read { table in table.rows[id].map(table.status) } ?? firstStatus
  }
  package var isPaused: Bool { attempt.control.isPaused }
  package var isCancelled: Bool { attempt.withdrawal(of: item)?.code == .cancelled }
  /// Whether the item was cancelled or postponed, in which case the caller must stop moving its bytes.
  package var isWithdrawn: Bool { attempt.withdrawal(of: item) != nil }

  package func advance(to bytes: Int64) { attempt.advance(item, to: bytes) }

  /// Reports that the transfer is delayed but may continue.
  package func wait(because reason: String) { attempt.wait(.note(reason), for: item) }

  /// Waits until the transfer is resumed or cancelled. Returns at once if the transfer is not paused.
  package func waitWhilePaused() async throws {
    if isPaused { try await race(attempt.control.waitWhilePaused, waitUntilCancelled) }
  }

  @Sendable package func waitUntilCancelled() async throws { try await attempt.control.waitUntilCancelled() }

  // MARK: Ending

  // These methods finish the whole attempt, so the item must be its only item. Only the first call counts.

  package func fail(_ reason: String) async { await end(.failed(reason)) }

  package func endCancelled(_ reason: String) async { await end(.cancelled(reason)) }

  /// Ends a browser's download as delivered. A browser sends no receipt, so the receipt is made up from the
  /// size.
  package func endDelivered() async { await end(.delivered(Receipt(bytes: status.total ?? status.bytes))) }

  func end(_ ending: TransferEnding) async {
    attempt.reportResults([(item, .ended(ending))])
    await attempt.finish()
  }
}

extension TransferRegistry {
  /// Begins a gateway's transfer in an attempt of its own. The caller must end the transfer.
  package func begin(
    _ direction: TransferStatus.Direction, name: String, peer: Device, total: Int64?, entryCount: Int = 1
  ) -> TrackedTransfer {
    begin(direction, name: name, peer: peer, total: total, entryCount: entryCount, as: .random, under: nil)
  }

  /// Begins an unstored transfer with a given ID, in an attempt of its own. If it has a `permit`, the
  /// transfer is cancelled when trust or the rules no longer allow it.
  func begin(
    _ direction: TransferStatus.Direction, name: String, peer: Device, total: Int64?, entryCount: Int,
    as id: TransferID, under permit: Permit?
  ) -> TrackedTransfer {
    let item = ResourceID()
    return update { table in
      table.register(store.device(peer.id, calling: peer.name))
      var record: TransferRecord = table.makeRecord(
        of: item, in: Flow(device: peer.id, direction: direction), named: printable(name), origin: .momentary,
        id: id)
      // If the user was just asked about the offer under this ID, its offer event has been reported already.
      record.isShown = permit?.question == id
      let row: TransferRow = table.insert(record, saving: .later)
      let number = Int(table.nextSerial())
      let attempt = Attempt(number, at: [(item, id)], isResumable: false, in: self)
      if record.wish == .pause { attempt.control.pause() }
      table.apply(
        .began(attempt: number, 0, ItemSize(bytes: total, entries: entryCount, files: entryCount)), to: row)
      if direction == .incoming, !exchange(&row.record.isShown, with: true) {
        table.work.tasks.append(.report(table.event(.offer, of: row)))
      }
      if let permit { table.bind(id, to: permit, size: total) }
      return TrackedTransfer(
        item: item, id: id, attempt: attempt, firstStatus: table.status(of: row), registry: self,
        permit: permit)
    }
  }
}
