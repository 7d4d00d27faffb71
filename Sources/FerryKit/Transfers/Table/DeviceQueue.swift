import FerryHome

/// Tells the queues apart. Each has a `Courier` and a connection of its own.
struct QueueKey: Hashable, Sendable {
  let device: DeviceID
  /// The one address to dial, if `ferry send` was given one.
  var address: String?
  /// A user who waits gives up on an absent device, and is held up by no other item.
  var isAttended: Bool = false
}

/// The outgoing transfers for one device, and how those that may go are formed into offers.
///
/// It belongs to a `TransferTable`, which tells it of every change to them. An absent device holds up no other.
final class DeviceQueue {
  let key: QueueKey
  var burst = FileBurst()
  /// Why the device is not connected. Nil while it is.
  var absence: Delay? = .deviceAway
  /// How many of its transfers have something to send or to say.
  var clients: Int = 0
  /// What its courier was last told.
  var told = Demand()
  private var offers: Int = 0
  private var room: Int = QueueLimits.itemsUnderWay
  /// For each size class. An entry counts only while its row still has that `place`.
  private var heaps: [Heap<Int64, (row: TransferRow, place: Place)>] = QueueLimits.sizeClasses.map { _ in
    Heap()
  }
  private var waiting: [Int] = QueueLimits.sizeClasses.map { _ in 0 }

  /// Where a transfer that may be offered stands in line.
  struct Place: Equatable {
    let sizeClass: Int
    let rank: Int64

    init?(of record: TransferRecord) {
      guard record.mayBeOffered else { return nil }
      sizeClass = record.rank < 0 ? 0 : record.size.sizeClass
      rank = record.rank
    }
  }

  /// What a courier is needed for.
  struct Demand: Equatable, Sendable {
    var needsConnection: Bool = false
    var hasOffers: Bool = false
  }

  init(_ key: QueueKey) { self.key = key }

  var hasWaiting: Bool { waiting.contains { $0 > 0 } }
  var isUnused: Bool { clients == 0 && offers == 0 }
  var canOffer: Bool { waiting.indices.contains(where: mayStart) }

  func move(_ row: TransferRow, to place: Place?) {
    guard row.place != place else { return }
    if let old = row.place { waiting[old.sizeClass] -= 1 }
    row.place = place
    guard let place else { return }
    waiting[place.sizeClass] += 1
    heaps[place.sizeClass].insert((row, place), rank: place.rank)
    // A file that is rewritten for weeks while its device is away leaves an entry each time.
    if heaps[place.sizeClass].count > waiting[place.sizeClass] * 2 + QueueLimits.fewItems {
      var seen: Set<TransferID> = []
      heaps[place.sizeClass].keep { $0.row.place == $0.place && seen.insert($0.row.record.id).inserted }
    }
  }

  /// All that may start now, as far as one offer holds it: the smaller classes first, and in each the oldest.
  func takeOffer() -> [TransferRow] {
    var rows: [TransferRow] = []
    var entries: Int = 0
    filling: for sizeClass in waiting.indices.filter(mayStart) {
      while entries < QueueLimits.entriesPerOffer, rows.count < max(room, QueueLimits.fewItems),
        let (row, place) = heaps[sizeClass].popLowest()
      {
        guard row.place == place else { continue }
        guard rows.isEmpty || !row.travelsAlone else {
          heaps[sizeClass].insert((row, place), rank: place.rank)
          break filling
        }
        move(row, to: nil)
        rows.append(row)
        entries += row.record.size.entries
        if row.travelsAlone { break filling }
      }
    }
    guard !rows.isEmpty else { return [] }
    offers += 1
    room -= rows.count
    burst = FileBurst()
    return rows
  }

  func endOffer(of count: Int) {
    offers -= 1
    room += count
  }

  private func mayStart(_ sizeClass: Int) -> Bool {
    let hasSlot: Bool = key.isAttended || offers < QueueLimits.sizeClasses[sizeClass].offers
    let hasRoom: Bool = room >= QueueLimits.leastRoom || waiting[sizeClass] <= max(room, QueueLimits.fewItems)
    return waiting[sizeClass] > 0 && hasSlot && hasRoom
  }
}

/// The bounds on offers.
enum QueueLimits {
  /// Small, medium and large items. Each may start while fewer than `offers` offers are under way to its device,
  /// so smaller ones always find a place.
  static let sizeClasses: [(bytes: Int64, entries: Int, offers: Int)] = [
    (1 << 20, 100, 12), (16 << 20, 1000, 8), (.max, .max, 4),
  ]
  static let entriesPerOffer: Int = 5000
  /// An offer takes some 4 kB an item until it ends. A device's offers hold this many together, and a few more.
  static let itemsUnderWay: Int = 5000
  /// Room for less is not worth an offer while more wait.
  static let leastRoom: Int = 1000
  static let fewItems: Int = 64
}

extension ItemSize {
  /// An index into `QueueLimits.sizeClasses`.
  var sizeClass: Int {
    QueueLimits.sizeClasses.firstIndex { bytes ?? 0 <= $0.bytes && entries <= $0.entries } ?? 0
  }
}
