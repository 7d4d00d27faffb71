import FerryHome
import NearbyResources

/// One item of an offer that has come.
struct IncomingItem: Sendable {
  let resource: ResourceID
  let version: UInt128
  let name: String
  let size: ItemSize
}

/// How transfers enter an attempt and leave it, on the sending and on the receiving side.
extension TransferTable {
  /// Forms the offers that may leave now. Each needs its `endOffer`.
  func takeOffers(from key: QueueKey) -> [(attempt: Int, records: [TransferRecord])] {
    let queue: DeviceQueue = queue(key)
    var offers: [(attempt: Int, records: [TransferRecord])] = []
    queue.told.hasOffers = false
    guard mayLeave(queue) else { return [] }
    while case let taken = queue.takeOffer(), !taken.isEmpty {
      let attempt = Int(count())
      for row in taken {
        row.listSize = Int32(clamping: taken.count)
        apply(.began(attempt: attempt, row.record.version, row.record.size), to: row)
      }
      offers.append((attempt, taken.map(\.record)))
    }
    return offers
  }

  func endOffer(of count: Int, from key: QueueKey) { queue(key).endOffer(of: count) }

  /// Says why a queue's device is not connected, or with nil that it is.
  func noteAbsence(_ delay: Delay?, of key: QueueKey) {
    let queue: DeviceQueue = queue(key)
    guard exchange(&queue.absence, with: delay) != delay || key.isAttended, let delay else { return }
    for row in rows.values where row.queue === queue && row.record.isShown && row.record.attempt == nil {
      apply(.delayed(delay), to: row)
    }
  }

  /// Gives the transfers of a queue the error with which their device could not be reached, or turned them away.
  func fail(_ key: QueueKey, with error: any Error) {
    for row in rows.values where row.isClient && row.queue?.key == key {
      if row.record.outcome == nil {
        apply(.stopped(error), to: row)
      } else if Setback(error) == .refused {
        apply(.heard(.heard, version: row.record.version), to: row)
      }
    }
  }

  /// What the user has decided about an item that is offered, before anything is asked or stored.
  func wish(for id: TransferID, version: UInt128, from sender: DeviceID) -> TransferRecord.Wish {
    guard let record = self[id], record.outcome == nil || record.version == version else {
      return pauses.wish(for: sender)
    }
    // Until the inbox has answered, it is not certain that the cancel stands.
    return record.wish.isCancel && record.outcome == nil ? .pause : record.wish
  }

  /// Begins an attempt at one item that was admitted. Returns how to answer instead, if it is not to come.
  func receive(
    _ item: IncomingItem, as id: TransferID, in flow: Flow, attempt: Int,
    origin: TransferRecord.Origin = .offer,
    prepare: (TransferRow) -> Void = { _ in }
  ) -> Halt? {
    var row: TransferRow? = rows[id]
    if let known = row?.record, known.wish.isCancel {
      guard known.outcome != nil else {
        // The inbox repeats a receipt even for an item that is put off, and that must end the record.
        if known.version == item.version { apply(.began(attempt: attempt, item.version, item.size), to: id) }
        return .putOff
      }
      guard known.version != item.version else { return .cancel }
      row = nil
    }
    let begun: TransferRow =
      row
      ?? enter(
        makeRecord(of: item.resource, in: flow, named: item.name, origin: origin, id: id), saving: .later)
    begun.record.name = item.name
    prepare(begun)
    apply(.began(attempt: attempt, item.version, item.size), to: begun)
    return nil
  }

  /// Passes on what an attempt reports, unless a newer attempt has taken the transfer over.
  func apply(_ change: TransferChange, to id: TransferID, from attempt: Int) {
    guard let row = rows[id], row.record.attempt == attempt else { return }
    apply(change, to: row)
  }
}
