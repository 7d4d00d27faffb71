import FerryHome

/// The permit under which an incoming attempt was admitted, with the item size that was checked.
///
/// The type is a class so that the many outgoing rows, which have no permit, spend only a pointer on it.
final class AttemptPermit {
  let permit: Permit
  let size: Int64?

  init(permit: Permit, size: Int64?) {
    self.permit = permit
    self.size = size
  }
}

/// Cancels the transfers that trust or the rules no longer allow. `Addressing` does this for outbox items.
extension TransferTable {
  /// Takes in the current list of known devices, and cancels or postpones the transfers that are no longer
  /// allowed. Outbox items are left to `Addressing`.
  func adopt(_ devices: [Device]) {
    for (id, known) in peers { register(Device(id: id, name: known.device.name)) }
    for device in devices { register(device) }
    let before: Set<DeviceID> = exchange(&trusted, with: Set(devices.filter(\.isTrusted).map(\.id)))
    let forgotten: Set<DeviceID> = before.subtracting(trusted)
    let replaced = Set(devices.flatMap(\.formerKeys))
    for row in rows.values where !row.record.isInOutbox {
      let id: DeviceID = row.record.flow.device
      // A queued send is not cancelled if a new key has replaced its device's key. `Addressing` moves it
      // there.
      if row.record.item != nil, replaced.contains(id) { continue }
      review(row, isForgotten: forgotten.contains(id))
    }
  }

  /// Stores the permit of an attempt that has just begun, and checks the permit at once, since the rules may
  /// have changed while the offer was being admitted.
  func bind(_ id: TransferID, to permit: Permit, size: Int64?) {
    guard let row = rows[id] else { return }
    row.grounds = AttemptPermit(permit: permit, size: size)
    review(row, isForgotten: false)
  }

  /// Cancels or postpones a transfer that is no longer allowed. `isForgotten` means that its device has just
  /// lost the user's trust.
  private func review(_ row: TransferRow, isForgotten: Bool) {
    let peer: Device = device(row.record.flow.device)
    if peer.standing == .blocked {
      apply(.cancelled(.untrusted), to: row)
      return
    }
    if isForgotten {
      apply(.cancelled(.forgotten), to: row)
      return
    }
    guard row.record.attempt != nil, let admitted = row.grounds else { return }
    switch admitted.permit.verdict(onItemOf: admitted.size, from: peer, under: acceptance) {
    case .accept: break
    // The item is postponed, so that the sender offers it again and the user is asked.
    case .ask where row.record.isStored: apply(.unready(nil), to: row)
    case .ask, .refuse: apply(.cancelled(.disallowed), to: row)
    }
  }
}
