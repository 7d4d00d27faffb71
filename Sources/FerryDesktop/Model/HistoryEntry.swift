import FerryHome

/// One row under "History": a record, or a long drop, which would otherwise push out the failures within it.
struct HistoryEntry: Equatable, Sendable {
  private struct Flow: Hashable {
    let direction: TransferStatus.Direction
    let peer: DeviceID
    let outcome: HistoryRecord.Outcome
  }

  /// A longer drop is one row.
  private static let listedItems: Int = 4
  private static let shownEntries: Int = 25
  /// Files that end further apart than this are not one drop.
  private static let dropGapSeconds: Int64 = 10

  /// The newest of those that it stands for.
  let record: HistoryRecord
  var count: Int = 1
  var bytes: Int64

  /// Both lists have the newest first.
  static func all(of records: [HistoryRecord]) -> [HistoryEntry] {
    var drops: [[Int]] = []
    var latestDrop: [Flow: Int] = [:]
    for (index, record) in records.enumerated() {
      let flow = Flow(direction: record.direction, peer: record.peer.id, outcome: record.outcome)
      if !record.standsAlone, let drop = latestDrop[flow], let next = drops[drop].last,
        records[next].time <= record.time &+ dropGapSeconds
      {
        drops[drop].append(index)
      } else {
        if !record.standsAlone { latestDrop[flow] = drops.count }
        drops.append([index])
      }
    }
    let rows: [[Int]] = drops.flatMap { $0.count > listedItems ? [$0] : $0.map { [$0] } }
    return rows.sorted { $0[0] < $1[0] }.prefix(shownEntries).map { row in
      HistoryEntry(
        record: records[row[0]], count: row.count, bytes: row.reduce(0) { $0 &+ records[$1].bytes })
    }
  }
}

extension HistoryRecord {
  fileprivate var standsAlone: Bool {
    if case .text? = content { true } else { outcome == .failed || outcome == .partial }
  }
}
