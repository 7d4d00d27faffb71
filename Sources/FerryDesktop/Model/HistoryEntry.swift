import FerryHome

/// The data of one row under "History": a single record, or all records of a long drop that ended the same
/// way. `ServiceSupervisor` builds the entries for the scene. Merging keeps a long drop from pushing its own
/// failures off the list, and a failure or a text is never merged.
struct HistoryEntry: Equatable, Sendable {
  /// The properties that history records must share to be merged into one row.
  private struct Flow: Hashable {
    let direction: TransferStatus.Direction
    let peer: DeviceID
    let outcome: HistoryRecord.Outcome
  }

  /// The most items of a drop that get a row each. A longer drop is merged into one row.
  private static let listedItems: Int = 4
  private static let shownEntries: Int = 25
  /// The longest time between the ends of two consecutive files that still count as one drop.
  private static let dropGapSeconds: Int64 = 10

  /// The newest of the records that this entry represents.
  let record: HistoryRecord
  var count: Int = 1
  var bytes: Int64

  /// Groups history records into the rows to show. Both `records` and the result have the newest first.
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
  /// Whether this record always gets its own row, as a text, a failure and a partial delivery do.
  fileprivate var standsAlone: Bool {
    if case .text? = content { true } else { outcome == .failed || outcome == .partial }
  }
}
