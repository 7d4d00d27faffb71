import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

extension Store {
  /// The newest records, newest first. `onlyFailed` leaves out what arrived whole.
  package func history(
    limit: Int, onlyFailed: Bool = false, with devices: [DeviceID]? = nil, listingFiles: Bool = false
  ) async throws
    -> [HistoryRecord]
  {
    let rows: [Database.Row] = try await onBlockingThreads {
      try database.query(
        """
        SELECT kind, id, peer, standing, NULL, NULL, time, direction, name, bytes, outcome, detail,
          resource, is_text, original, title, CASE WHEN ? THEN files END
        FROM history WHERE NOT (? AND outcome IN ('delivered', 'received')) AND instr(coalesce(?, id), id)
        ORDER BY number DESC LIMIT ?
        """, listingFiles, onlyFailed, devices?.map(\.text).joined(separator: " "), max(limit, 0))
    }
    return rows.compactMap { row in
      guard let peer = Device(row), let direction = row.text(7).flatMap(TransferStatus.Direction.init),
        let outcome = row.text(10).flatMap(HistoryRecord.Outcome.init)
      else { return nil }
      let hasArrived: Bool = direction == .incoming && (outcome == .received || outcome == .partial)
      let path: LocalPath? = row.text(11).map { LocalPath($0) }.flatMap {
        hasArrived && $0.isAbsolute ? $0 : nil
      }
      let original: HistoryRecord.Content? = row.blob(14).map {
        row.integer(13) == 1 ? .text(String(decoding: $0, as: UTF8.self)) : .path(LocalPath(bytes: $0))
      }
      var record = HistoryRecord(
        time: row.integer(6) ?? 0, direction: direction, peer: peer, name: row.text(8) ?? "",
        bytes: row.integer(9) ?? 0, outcome: outcome, detail: row.text(11),
        content: original ?? path.map { .path($0) }, key: row.blob(12))
      record.title = row.text(15)
      record.files = FileList(stored: row.blob(16) ?? [])
      return record
    }
  }

  /// The known device that `text` names, or else one that only the history remembers.
  package func findInHistory(_ text: String) async throws -> Device {
    let rows: [Database.Row] = try await onBlockingThreads {
      try database.query("SELECT kind, id, peer, standing, NULL, NULL, max(number) FROM history GROUP BY id")
    }
    return try devices.one(matching: trimmed(text)) ?? rows.compactMap(Device.init(_:)).one(
      matching: trimmed(text))
      ?? find(text)
  }

  // MARK: Writing. These calls block, and belong in the transaction that changes the transfers' records.

  /// Adds records and drops the oldest of their kind beyond `bound`.
  package static func append(
    _ records: [HistoryRecord], bound: Int = HomeLimits.historyRecords,
    listBytes: Int = HomeLimits.historyListsBytes, in connection: Database.Connection
  ) throws {
    guard !records.isEmpty else { return }
    var hasOriginals: Bool = false
    for record in records {
      let peer: Device = record.peer
      let detail: String? = record.detail.map {
        String($0.unicodeScalars.prefix(HomeLimits.historyDetailLength))
      }
      let original: (isText: Bool, bytes: [UInt8])? = record.content?.original(shownAs: detail)
      hasOriginals = hasOriginals || original != nil
      let files: [UInt8]? =
        record.files.bytes.isEmpty ? nil : Array(record.files.bytes.prefix(HomeLimits.historyListBytes))
      try connection.execute(
        "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record.time,
        record.direction.rawValue, peer.id.kind.rawValue, peer.id.text, peer.name, peer.standing.rawValue,
        record.name, record.bytes, record.outcome.rawValue, detail, record.key, original?.isText,
        original?.bytes, record.title, files)
    }
    // Counting a shelf reads the whole history, so it waits until a hundredth of the bound has been added.
    let newest = Int(try connection.query("SELECT max(number) FROM history").first?.integer(0) ?? 0)
    for shelf in HistoryShelf.allCases where newest % max(bound / 100, 1) < records.count {
      try connection.execute(
        """
        DELETE FROM history WHERE (\(shelf.rawValue)) AND number <=
          (SELECT number FROM history WHERE \(shelf.rawValue) ORDER BY number DESC LIMIT 1 OFFSET ?)
        """, shelf == .refusals ? HomeLimits.historyOfRefusals : bound)
    }
    if records.contains(where: { $0.files.bytes.count > HomeLimits.shortListBytes }) {
      try dropOldLists(beyond: listBytes, in: connection)
    }
    guard hasOriginals else { return }
    try connection.execute(
      """
      UPDATE history SET original = NULL WHERE number IN
        (SELECT number FROM history WHERE original IS NOT NULL ORDER BY number DESC LIMIT -1 OFFSET ?)
      """, HomeLimits.historyOriginals)
  }

  /// Short lists are left alone, since the number of records bounds them.
  private static func dropOldLists(beyond bytes: Int, in connection: Database.Connection) throws {
    try connection.execute(
      """
      UPDATE history SET files = NULL WHERE number IN (
        SELECT number FROM (
          SELECT number, sum(size) OVER (ORDER BY number DESC) AS total
          FROM (SELECT number, length(files) AS size FROM history) WHERE size > ?)
        WHERE total > ?)
      """, HomeLimits.shortListBytes, bytes)
  }

  /// The keys of what has arrived from these devices, or at them.
  package static func arrivalKeys(with devices: Set<DeviceID>, in connection: Database.Connection) throws
    -> Set<[UInt8]>
  {
    let question: String =
      "SELECT resource FROM history WHERE id = ? AND outcome IN ('delivered', 'received', 'partial')"
    return Set(try devices.flatMap { try connection.query(question, $0.text) }.compactMap { $0.blob(0) })
  }

  /// Removes the newest cancel of the transfer whose keys start with `id`.
  package static func retractCancel(of id: [UInt8], in connection: Database.Connection) throws {
    try connection.execute(
      """
      DELETE FROM history WHERE number =
        (SELECT max(number) FROM history WHERE outcome = 'cancelled' AND substr(resource, 1, ?) = ?)
      """, id.count, id)
  }
}

/// The parts of the history that are bounded each by itself, so that no stranger can push out another's records.
/// The raw value picks a part's rows.
private enum HistoryShelf: String, CaseIterable {
  case own = "direction = 'outgoing' OR standing = 'trusted'"
  case arrivals = "direction = 'incoming' AND standing != 'trusted' AND outcome IN ('received', 'partial')"
  case refusals =
    "direction = 'incoming' AND standing != 'trusted' AND outcome NOT IN ('received', 'partial')"
}

extension HistoryRecord.Content {
  /// A detail is escaped and cut short, which will not do for opening or copying. Nil if it is exact anyway.
  fileprivate func original(shownAs detail: String?) -> (isText: Bool, bytes: [UInt8])? {
    switch self {
    case .text(let text): (true, Array(text.utf8))
    case .path(let path): detail?.utf8.elementsEqual(path.bytes) == true ? nil : (false, path.bytes)
    }
  }
}
