import Nearby
import NearbyPlatform

extension Inbox {
  /// Discards the partial data of cancelled items. Returns the items for which the cancel is too late,
  /// because the given version is being committed or was delivered.
  ///
  /// Version 0 matches any unfinished version, and is never too late. A running attempt fails the items as
  /// cancelled, and continues with the rest of its offer.
  package func discardPartials(_ items: [(id: ResourceID, version: UInt128)], from peer: PeerID) async throws
    -> Set<ResourceID>
  {
    guard !items.isEmpty else { return [] }
    let claim = Claims.Claim(for: nil)
    let keys: [Journal.Key] = items.map { key(for: $0.id, from: peer) }
    let holders: [Claims.Claim] = claims.takeFree(keys, for: claim)
    let free: [(id: ResourceID, version: UInt128)] = zip(items, holders).filter { $1 === claim }.map(\.0)
    let tooLate: Set<ResourceID> = try await onBlockingThreads {
      defer { claims.release(keys, from: claim) }
      return try reportingStorageErrors { try discard(free, from: peer) }
    }
    // A running attempt has claimed the remaining items. They are discarded once it has released them.
    var busy: [Int] = []
    for index in items.indices where holders[index] !== claim {
      if let offer = holders[index].offer, let number = offer.numbers[items[index].id] {
        guard [0, offer.items[number].fingerprint].contains(items[index].version) else { continue }
        await offer.fail(number, because: TransferFailure(NearbyError.transferCancelled))
      }
      busy.append(index)
    }
    try await claims.waitUntilReleased(busy.map { (keys[$0], holders[$0]) })
    return tooLate.union(try await discardPartials(busy.map { items[$0] }, from: peer))
  }

  /// Discards the items' staging areas and journal records, and returns the items for which that is too late.
  /// The caller must have claimed the items. The call blocks.
  private func discard(_ items: [(id: ResourceID, version: UInt128)], from peer: PeerID) throws -> Set<
    ResourceID
  > {
    var tooLate: Set<ResourceID> = []
    var forgotten: [Journal.Key] = []
    for (id, version) in items {
      let key: Journal.Key = key(for: id, from: peer)
      guard let record = try journal.record(for: key) else { continue }
      if record.phase != .receiving {
        if version != 0, record.fingerprint == version { tooLate.insert(id) }
      } else if version == 0 || record.fingerprint == nil || record.fingerprint == version {
        if record.slot == nil { try openStagingArea(named: record.area)?.discard() }
        forgotten.append(key)
      }
    }
    try journal.forget(forgotten)
    return tooLate
  }
}
