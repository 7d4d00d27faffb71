import NearbyPlatform

extension Store {
  /// The newest records, newest first.
  package func history(limit: Int) async throws -> [HistoryRecord] {
    let rows: [Database.Row] = try await onBlockingThreads {
      try database.query(
        """
        SELECT kind, id, peer, standing, NULL, NULL, time, direction, name, bytes, outcome, detail
        FROM history ORDER BY number DESC LIMIT ?
        """, max(limit, 0))
    }
    return rows.compactMap { row in
      guard let peer = Device(row), let direction = row.text(7).flatMap(TransferStatus.Direction.init),
        let outcome = row.text(10).flatMap(HistoryRecord.Outcome.init)
      else { return nil }
      return HistoryRecord(
        time: row.integer(6) ?? 0, direction: direction, peer: peer, name: row.text(8) ?? "",
        bytes: row.integer(9) ?? 0, outcome: outcome, detail: row.text(11))
    }
  }

  /// Adds records and drops the oldest beyond `bound`. No promise rests on history, so it is not flushed.
  package func append(_ records: [HistoryRecord], bound: Int = HomeLimits.historyRecords) async throws {
    try await onBlockingThreads {
      try database.transaction(durable: false) { connection in
        for record in records {
          let peer: Device = record.peer
          let detail: String? = record.detail.map {
            String($0.unicodeScalars.prefix(HomeLimits.historyDetailLength))
          }
          try connection.execute(
            "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record.time,
            record.direction.rawValue, peer.id.kind.rawValue, peer.id.text, peer.name, peer.standing.rawValue,
            record.name, record.bytes, record.outcome.rawValue, detail, record.resource)
        }
        try connection.execute("DELETE FROM history WHERE number <= last_insert_rowid() - ?", bound)
      }
    }
  }

  /// Whether the arrival of this resource was already announced.
  package func hasRecorded(resource: [UInt8], from sender: DeviceID) async -> Bool {
    let rows: [Database.Row]? = try? await onBlockingThreads {
      try database.query("SELECT 1 FROM history WHERE resource = ? AND id = ? LIMIT 1", resource, sender.text)
    }
    return rows?.isEmpty == false
  }
}
