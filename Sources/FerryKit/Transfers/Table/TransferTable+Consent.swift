import FerryHome

/// A permit, and the size that was judged under it. It is a class so that a long outgoing queue spends no room on it.
final class Grounds {
  let permit: Permit
  let size: Int64?

  init(permit: Permit, size: Int64?) {
    self.permit = permit
    self.size = size
  }
}

/// Stops the transfers whose grounds have gone. The outbox looks after its own items.
extension TransferTable {
  /// Takes up the known devices, and reviews every transfer.
  func adopt(_ devices: [Device]) {
    for (id, known) in peers { introduce(Device(id: id, name: known.device.name)) }
    for device in devices { introduce(device) }
    let before: Set<DeviceID> = exchange(&trusted, with: Set(devices.filter(\.isTrusted).map(\.id)))
    let forgotten: Set<DeviceID> = before.subtracting(trusted)
    let replaced = Set(devices.flatMap(\.formerKeys))
    for row in rows.values where !row.record.isInOutbox {
      let id: DeviceID = row.record.flow.device
      // A queued send passes to the key that has replaced its device's.
      if row.record.item != nil, replaced.contains(id) { continue }
      review(row, isForgotten: forgotten.contains(id))
    }
  }

  /// Notes why an attempt that has just begun was let in. That may have ceased to hold already.
  func hold(_ id: TransferID, to permit: Permit, size: Int64?) {
    guard let row = rows[id] else { return }
    row.grounds = Grounds(permit: permit, size: size)
    review(row, isForgotten: false)
  }

  private func review(_ row: TransferRow, isForgotten: Bool) {
    let peer: Device = device(row.record.flow.device)
    if peer.standing == .blocked { return apply(.cancelled(.untrusted), to: row) }
    if isForgotten { return apply(.cancelled(.forgotten), to: row) }
    guard row.record.attempt != nil, let grounds = row.grounds else { return }
    switch grounds.permit.verdict(onItemOf: grounds.size, from: peer, under: acceptance) {
    case .accept: break
    // Its sender offers it again, and a person is asked.
    case .ask where row.record.isStored: apply(.unready(nil), to: row)
    case .ask, .refuse: apply(.cancelled(.disallowed), to: row)
    }
  }
}
