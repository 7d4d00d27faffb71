import NearbyPlatform

extension Store {
  /// The newest records, newest first. `onlyFailed` leaves out what arrived whole.
  package func history(limit: Int, onlyFailed: Bool = false, with device: DeviceID? = nil) async throws
    -> [HistoryRecord]
  {
    let rows: [Database.Row] = try await onBlockingThreads {
      try database.query(
        """
        SELECT kind, id, peer, standing, NULL, NULL, time, direction, name, bytes, outcome, detail
        FROM history WHERE NOT (? AND outcome IN ('delivered', 'received')) AND id = coalesce(?, id)
        ORDER BY number DESC LIMIT ?
        """, onlyFailed, device?.text, max(limit, 0))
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

  /// The known device that `text` names, or else one that only the history remembers.
  package func findInHistory(_ text: String) async throws -> Device {
    let rows: [Database.Row] = try await onBlockingThreads {
      try database.query("SELECT kind, id, peer, standing, NULL, NULL, max(number) FROM history GROUP BY id")
    }
    return try devices.one(matching: trimmed(text)) ?? rows.compactMap(Device.init).one(
      matching: trimmed(text))
      ?? find(text)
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

  /// The resources from a device whose arrival was already announced.
  package func recordedArrivals(from sender: DeviceID) async -> Set<[UInt8]> {
    let rows: [Database.Row]? = try? await onBlockingThreads {
      try database.query("SELECT resource FROM history WHERE resource IS NOT NULL AND id = ?", sender.text)
    }
    return Set((rows ?? []).compactMap { $0.blob(0) })
  }
}
