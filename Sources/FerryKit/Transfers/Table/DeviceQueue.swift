import FerryHome

/// Identifies a `DeviceQueue`. Each queue has its own `Courier` and its own connection.
struct QueueKey: Hashable, Sendable {
  let device: DeviceID
  /// The only address to dial, if `ferry send` was given an address.
  var address: String?
  /// Whether a user is waiting for the queue's transfers. Such a queue fails if the device stays absent, and
  /// never waits behind other items.
  var isAttended: Bool = false
}

/// The outgoing transfers for one device, from which offers are formed.
///
/// A `TransferTable` owns the queue and updates it after every change to one of those transfers, under the
/// registry's lock. Each device has its own queue, so an absent device delays no other device.
final class DeviceQueue {
  let key: QueueKey
  var burst = FileBurst()
  /// Why the device is not connected, or nil while it is connected.
  var absence: Delay? = .deviceAway
  /// The number of transfers that need a connection, to send either content or a cancel.
  var activeTransferCount: Int = 0
  /// What the queue's courier was last told: whether to stay connected, and whether offers are ready.
  var lastDemand = Demand()
  private var runningOffers: Int = 0
  /// How many more items the running offers may hold. Small offers can take the number below zero.
  private var freeItemSlots: Int = QueueLimits.itemsUnderWay
  /// The waiting rows of each size class, by rank. An entry is stale if its row no longer has that `place`.
  private var heaps: [Heap<Int64, (row: TransferRow, place: Place)>] = QueueLimits.sizeClasses.map { _ in
    Heap()
  }
  private var waitingCounts: [Int] = QueueLimits.sizeClasses.map { _ in 0 }

  /// The position in the queue of a transfer that may be offered.
  struct Place: Equatable {
    let sizeClass: Int
    let rank: Int64

    init?(of record: TransferRecord) {
      guard record.mayBeOffered else { return nil }
      // An item that `ferry first` has moved counts as small, so that it need not wait for other large items.
      sizeClass = record.rank < 0 ? 0 : record.size.sizeClass
      rank = record.rank
    }
  }

  /// Whether a queue needs its `Courier` to be connected, and whether it has offers for the courier to send.
  struct Demand: Equatable, Sendable {
    var needsConnection: Bool = false
    var hasOffers: Bool = false
  }

  init(_ key: QueueKey) { self.key = key }

  var hasWaiting: Bool { waitingCounts.contains { $0 > 0 } }
  /// Whether so many transfers wait that nothing is gained by waiting for more.
  var hasFullOffer: Bool { waitingCounts.reduce(0, +) >= QueueLimits.leastRoom }
  var isUnused: Bool { activeTransferCount == 0 && runningOffers == 0 }
  var canOffer: Bool { waitingCounts.indices.contains(where: mayStart) }

  /// Puts a row at a new position in the queue. With nil, removes the row from the queue.
  func move(_ row: TransferRow, to place: Place?) {
    guard row.place != place else { return }
    if let old = row.place { waitingCounts[old.sizeClass] -= 1 }
    row.place = place
    guard let place else { return }
    waitingCounts[place.sizeClass] += 1
    heaps[place.sizeClass].insert((row, place), rank: place.rank)
    // Stale entries are pruned, because a file that is rewritten for weeks while its device is away leaves an
    // entry each time.
    if heaps[place.sizeClass].count > waitingCounts[place.sizeClass] * 2 + QueueLimits.fewItems {
      var seen: Set<TransferID> = []
      heaps[place.sizeClass].keep { entry in
        entry.row.place == entry.place && seen.insert(entry.row.record.id).inserted
      }
    }
  }

  /// Removes and returns the rows for one offer: smaller size classes first, and lowest rank first within a
  /// class. Unless the result is empty, the caller must call `endOffer` when the offer ends.
  func takeOffer() -> [TransferRow] {
    var rows: [TransferRow] = []
    var entries: Int = 0
    filling: for sizeClass in waitingCounts.indices.filter(mayStart) {
      while entries < QueueLimits.entriesPerOffer, rows.count < max(freeItemSlots, QueueLimits.fewItems),
        let (row, place) = heaps[sizeClass].popLowest()
      {
        guard row.place == place else { continue }
        guard rows.isEmpty || !row.needsOwnOffer else {
          heaps[sizeClass].insert((row, place), rank: place.rank)
          break filling
        }
        move(row, to: nil)
        rows.append(row)
        entries += row.record.size.entries
        if row.needsOwnOffer { break filling }
      }
    }
    guard !rows.isEmpty else { return [] }
    runningOffers += 1
    freeItemSlots -= rows.count
    burst.close()
    return rows
  }

  /// Frees the capacity that an offer of `count` items was using.
  func endOffer(of count: Int) {
    runningOffers -= 1
    freeItemSlots += count
  }

  private func mayStart(_ sizeClass: Int) -> Bool {
    let hasSlot: Bool = key.isAttended || runningOffers < QueueLimits.sizeClasses[sizeClass].offers
    let hasRoom: Bool =
      freeItemSlots >= QueueLimits.leastRoom
      || waitingCounts[sizeClass] <= max(freeItemSlots, QueueLimits.fewItems)
    return waitingCounts[sizeClass] > 0 && hasSlot && hasRoom
  }
}
