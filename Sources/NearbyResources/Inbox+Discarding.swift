import Nearby
import NearbyPlatform

extension Inbox {
  /// Discards what is unfinished of cancelled items, and returns those for which it is too late: that very version
  /// is being committed or was delivered. Version 0 stands for any unfinished version, and is never too late.
  ///
  /// An attempt that is under way gives up these items as cancelled, and goes on with its others.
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
    var busy: [Int] = []
    for index in items.indices where holders[index] !== claim {
      if let offer = holders[index].offer, let number = offer.numbers[items[index].id] {
        guard [0, offer.items[number].fingerprint].contains(items[index].version) else { continue }
        await offer.drop(number, because: TransferFailure(NearbyError.transferCancelled))
      }
      busy.append(index)
    }
    try await claims.waitUntilReleased(busy.map { (keys[$0], holders[$0]) })
    return tooLate.union(try await discardPartials(busy.map { items[$0] }, from: peer))
  }

  /// The items must be claimed. It blocks.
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
