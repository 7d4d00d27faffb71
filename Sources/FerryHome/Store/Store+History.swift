import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

extension Store {
  /// Returns up to `limit` history records, newest first.
  ///
  /// `onlyFailed` leaves out the transfers that arrived complete, and `devices` selects the transfers with
  /// those devices. The records' file lists are read only if `listingFiles` is true.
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
      // A received item's detail is its path. The exact path is stored separately only if it differs.
      let detailAsPath: LocalPath? = row.text(11).map { LocalPath($0) }
      let path: LocalPath? = hasArrived && detailAsPath?.isAbsolute == true ? detailAsPath : nil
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

  /// Returns the known device that `text` names, or else a device of that name or ID from the history. Throws
  /// if there is neither.
  package func findInHistory(_ text: String) async throws -> Device {
    let rows: [Database.Row] = try await onBlockingThreads {
      try database.query("SELECT kind, id, peer, standing, NULL, NULL, max(number) FROM history GROUP BY id")
    }
    if let device = try devices.one(matching: trimmed(text)) { return device }
    return try rows.compactMap(Device.init(_:)).one(matching: trimmed(text)) ?? find(text)
  }

  // MARK: Writing. These calls block, and belong in the transaction that changes the transfers' records.

  /// Adds `records` to the history, and deletes the oldest records of any partition that holds more than
  /// `bound`. `listBytes` limits the total size of the long file lists.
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
    // Trimming a partition reads the whole history, so it runs only once for every `bound / 100` new records.
    let newest = Int(try connection.query("SELECT max(number) FROM history").first?.integer(0) ?? 0)
    for partition in HistoryPartition.allCases where newest % max(bound / 100, 1) < records.count {
      try connection.execute(
        """
        DELETE FROM history WHERE (\(partition.rawValue)) AND number <=
          (SELECT number FROM history WHERE \(partition.rawValue) ORDER BY number DESC LIMIT 1 OFFSET ?)
        """, partition == .strangersFailures ? HomeLimits.historyOfRefusals : bound)
    }
    if records.contains(where: { $0.files.bytes.count > HomeLimits.shortListBytes }) {
      try removeOldLists(beyond: listBytes, in: connection)
    }
    guard hasOriginals else { return }
    try connection.execute(
      """
      UPDATE history SET original = NULL WHERE number IN
        (SELECT number FROM history WHERE original IS NOT NULL ORDER BY number DESC LIMIT -1 OFFSET ?)
      """, HomeLimits.historyOriginals)
  }

  /// Removes the oldest long file lists from the history until the rest fit in `bytes`. Short lists are kept,
  /// because the limit on records already bounds their total.
  private static func removeOldLists(beyond bytes: Int, in connection: Database.Connection) throws {
    try connection.execute(
      """
      UPDATE history SET files = NULL WHERE number IN (
        SELECT number FROM (
          SELECT number, sum(size) OVER (ORDER BY number DESC) AS total
          FROM (SELECT number, length(files) AS size FROM history) WHERE size > ?)
        WHERE total > ?)
      """, HomeLimits.shortListBytes, bytes)
  }

  /// Returns the `HistoryRecord.key` of every transfer to or from `devices` that arrived completely or in
  /// part. The caller uses the keys to recognise a repeated receipt.
  package static func arrivalKeys(with devices: Set<DeviceID>, in connection: Database.Connection) throws
    -> Set<[UInt8]>
  {
    let query: String =
      "SELECT resource FROM history WHERE id = ? AND outcome IN ('delivered', 'received', 'partial')"
    return Set(try devices.flatMap { try connection.query(query, $0.text) }.compactMap { $0.blob(0) })
  }

  /// Deletes the newest "cancelled" history record of the transfer `id`, because the cancel came too late.
  package static func retractCancel(of id: [UInt8], in connection: Database.Connection) throws {
    try connection.execute(
      """
      DELETE FROM history WHERE number =
        (SELECT max(number) FROM history WHERE outcome = 'cancelled' AND substr(resource, 1, ?) = ?)
      """, id.count, id)
  }
}

/// A part of the history that has its own limit on records, so that strangers cannot push out the user's own
/// records. The raw value is the SQL condition that selects the partition's rows.
private enum HistoryPartition: String, CaseIterable {
  case own = "direction = 'outgoing' OR standing = 'trusted'"
  case strangersArrivals =
    "direction = 'incoming' AND standing != 'trusted' AND outcome IN ('received', 'partial')"
  case strangersFailures =
    "direction = 'incoming' AND standing != 'trusted' AND outcome NOT IN ('received', 'partial')"
}

extension HistoryRecord.Content {
  /// Returns the exact bytes to store beside a record's `detail`, which is escaped and truncated and so
  /// cannot be opened or copied. Returns nil if `detail` already is the exact path.
  fileprivate func original(shownAs detail: String?) -> (isText: Bool, bytes: [UInt8])? {
    switch self {
    case .text(let text): (true, Array(text.utf8))
    case .path(let path): detail?.utf8.elementsEqual(path.bytes) == true ? nil : (false, path.bytes)
    }
  }
}
