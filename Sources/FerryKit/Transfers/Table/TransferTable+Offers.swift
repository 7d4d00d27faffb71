import FerryHome
import NearbyResources

/// The ID, version, name and size of one offered item, from which `TransferTable.receive` makes its record.
struct IncomingItem: Sendable {
  let resource: ResourceID
  let version: UInt128
  let name: String
  let size: ItemSize
}

/// Starts attempts and applies their results, on both the sending and the receiving side.
extension TransferTable {
  /// Forms all offers that the queue may send now, and marks their transfers as running. The caller must call
  /// `endOffer` once for each offer.
  func takeOffers(from key: QueueKey) -> [(attempt: Int, records: [TransferRecord])] {
    let queue: DeviceQueue = queue(key)
    var offers: [(attempt: Int, records: [TransferRecord])] = []
    queue.lastDemand.hasOffers = false
    guard canSendOffer(queue) else { return [] }
    while case let taken = queue.takeOffer(), !taken.isEmpty {
      let attempt = Int(nextSerial())
      for row in taken {
        row.listSize = Int32(clamping: taken.count)
        apply(.began(attempt: attempt, row.record.version, row.record.size), to: row)
      }
      offers.append((attempt, taken.map(\.record)))
    }
    return offers
  }

  func endOffer(of count: Int, from key: QueueKey) { queue(key).endOffer(of: count) }

  /// Records why a queue's device is not connected. Nil means that it is connected. The reason is passed on
  /// to the queue's waiting transfers that were already shown: when it changes, or each time for an attended
  /// queue.
  func noteAbsence(_ delay: Delay?, of key: QueueKey) {
    let queue: DeviceQueue = queue(key)
    let hasChanged: Bool = exchange(&queue.absence, with: delay) != delay
    guard hasChanged || key.isAttended, let delay else { return }
    for row in rows.values where row.queue === queue && row.record.isShown && row.record.attempt == nil {
      apply(.delayed(delay), to: row)
    }
  }

  /// Stops the active transfers of a queue with `error`, because their device could not be reached or refused
  /// the connection. After a refusal, the queue's cancels also count as acknowledged.
  func fail(_ key: QueueKey, with error: any Error) {
    for row in rows.values where row.needsConnection && row.queue?.key == key {
      if row.record.outcome == nil {
        apply(.stopped(error), to: row)
      } else if FailureKind(error) == .refused {
        // A device that refuses connections can never receive the cancel, so the cancel counts as
        // acknowledged.
        apply(.noteReceived(.heard, version: row.record.version), to: row)
      }
    }
  }

  /// Returns whether an offered item should run, wait or be refused as cancelled, according to earlier pauses
  /// and cancels. A cancel that has ended applies only to the version that was cancelled. Nothing is changed.
  func wish(for id: TransferID, version: UInt128, from sender: DeviceID) -> TransferRecord.Wish {
    guard let record = self[id], record.outcome == nil || record.version == version else {
      return pauses.wish(for: sender)
    }
    // A cancel is not certain until the inbox has discarded the item, so the offer only has to wait.
    return record.wish.isCancel && record.outcome == nil ? .pause : record.wish
  }

  /// Begins an attempt at one admitted item, and creates the item's record if needed. `prepare` can adjust
  /// the row first. Returns nil if the item may be received, or else the command that removes it from the
  /// attempt.
  func receive(
    _ item: IncomingItem, as id: TransferID, in flow: Flow, attempt: Int,
    origin: TransferRecord.Origin = .offer,
    prepare: (TransferRow) -> Void = { _ in }
  ) -> AttemptCommand? {
    var row: TransferRow? = rows[id]
    if let known = row?.record, known.wish.isCancel {
      guard known.outcome != nil else {
        // The inbox repeats its receipt even for a postponed item, and that receipt must be able to end the
        // record.
        if known.version == item.version { apply(.began(attempt: attempt, item.version, item.size), to: id) }
        return .postpone
      }
      guard known.version != item.version else { return .cancel }
      row = nil
    }
    let begun: TransferRow =
      row
      ?? insert(
        makeRecord(of: item.resource, in: flow, named: item.name, origin: origin, id: id), saving: .later)
    begun.record.name = item.name
    prepare(begun)
    apply(.began(attempt: attempt, item.version, item.size), to: begun)
    return nil
  }

  /// Applies a change that an attempt reports. The change is ignored unless that attempt is still the one
  /// that runs the transfer.
  func apply(_ change: TransferChange, to id: TransferID, from attempt: Int) {
    guard let row = rows[id], row.record.attempt == attempt else { return }
    apply(change, to: row)
  }
}
