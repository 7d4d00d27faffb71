import FerryHome
import FoundationEssentials
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// Reads and writes the `transfers` and `pauses` tables of ferry.db for one `TransferRegistry`.
///
/// Each stored record belongs to one command at a time, so commands never overwrite each other's changes.
/// docs/internals/storage.md lists the owners.
final class RecordStore: Sendable {
  /// A group of stored records that a command can read.
  enum Scope {
    /// The records of incoming transfers.
    case offers
    /// The records of the items in the outbox that `RecordStore.outbox` names.
    case outbox
    /// The records of `ferry send`. With a `SendOrder.key`, only the records with that key and the records
    /// that have an unacknowledged cancel.
    case sends(key: String? = nil)
    /// Only the records of `ferry send` that have an unacknowledged cancel.
    case unacknowledgedCancels
  }

  /// The path, with symlinks resolved, under which this command's outbox records are stored.
  let outbox = Locked<LocalPath?>(nil)
  /// The `on-receive` hook, whose jobs are stored together with each arrival. Only a receiving command sets
  /// the hook.
  let hook = Locked<ArrivalHook?>(nil)
  let locks: QueueLocks
  private let home: Home
  private let isReadOnly: Bool
  private let warn: @Sendable (String) -> Void
  private let lastFailure = Locked<String?>(nil)
  /// The records and pauses that the last save failed to write. The next save includes them.
  private let unsaved = Locked(Work())

  init(in home: Home, isReadOnly: Bool, warn: @escaping @Sendable (String) -> Void) {
    self.home = home
    self.isReadOnly = isReadOnly
    self.warn = warn
    locks = QueueLocks(in: home.settings.state)
  }

  /// Returns the records of a scope by rank, each with its device's name, and the stored pauses.
  func read(_ scope: Scope) async throws -> ([(record: TransferRecord, peer: String)], QueuePauses) {
    try await onBlockingThreads { [self] in
      try LegacyQueueImport(of: home, warn: warn).importOnce()
      let key: [UInt8]? =
        switch scope {
        case .offers, .outbox: nil
        case .sends(let orderKey): orderKey.map { Array($0.utf8) }
        // No order has an empty key, so only the query's `is_untold` condition can match.
        case .unacknowledgedCancels: []
        }
      let rows: [Database.Row] = try home.store.database.query(
        "SELECT * FROM transfers WHERE scope = ?1 AND (?2 IS NULL OR source = ?2 OR is_untold) ORDER BY rank",
        name(of: scope), key)
      return (rows.compactMap(Self.decode), try readPauses())
    }
  }

  /// Writes a batch of work in one transaction. Returns the `LogEntry.key`s of arrivals that the history
  /// already had. A read-only store writes nothing.
  ///
  /// A failure only causes a warning, since a full disk must not keep the user from sending files off that
  /// disk. The batch's records and pauses are then written with the next batch, but its history is lost.
  func save(_ batch: Work) async -> Set<[UInt8]> {
    let entries: [LogEntry] = batch.entries
    let isEmpty: Bool =
      batch.writes.isEmpty && batch.pauses == nil && batch.retractions.isEmpty && entries.isEmpty
    guard !isEmpty, !isReadOnly else { return [] }
    let work: Work = batch.following(unsaved.withLock { exchange(&$0, with: Work()) })
    let hooks: HookQueue? = hook.withLock { $0?.isOn == true ? $0?.jobs : nil }
    // Hook jobs are flushed, because the sender never repeats an item once it has the receipt, and so a job
    // that a power cut lost would never run.
    let isDurable: Bool = work.isDurable || (hooks != nil && entries.contains { !$0.ending.paths.isEmpty })
    do {
      let repeats: Set<[UInt8]> = try await onBlockingThreads { [self] in
        try home.store.database.transaction(durable: isDurable) { try write(work, entries, hooks, in: $0) }
      }
      lastFailure.withLock { $0 = nil }
      return repeats
    } catch {
      unsaved.withLock { $0 = Work(writes: work.writes, pauses: work.pauses, isDurable: work.isDurable) }
      hooks?.addUnstored(entries.flatMap { $0.ending.hookJobs(from: $0.status.peer) })
      let message: String = "the history and the queue are not being saved: \(error)"
      if lastFailure.withLock({ exchange(&$0, with: message) }) != message { warn(message) }
      return []
    }
  }

  /// Throws if the last save failed, so that a decision that is not on disk is not reported as a success.
  func checkLastSave() throws(FerryError) {
    guard let failure = lastFailure.withLock({ $0 }) else { return }
    throw FerryError(.failed, "that lasts only until Ferry stops, because \(failure)")
  }

  private func write(
    _ work: Work, _ entries: [LogEntry], _ hooks: HookQueue?, in connection: Database.Connection
  )
    throws -> Set<[UInt8]>
  {
    var hasNewSend: Bool = false
    for write in work.writes.values {
      switch write {
      case .save(let record, let peer):
        hasNewSend = hasNewSend || record.isAttended
        try Self.insert(record, peer: peer, scope: name(of: record.scope), in: connection)
      case .delete(let record):
        try connection.execute(
          "DELETE FROM transfers WHERE scope = ? AND id = ?", name(of: record.scope),
          Int64(bitPattern: record.id.value))
      }
    }
    if hasNewSend { try Self.forgetOldSends(in: connection) }
    if let pauses = work.pauses { try Self.write(pauses, in: connection) }
    let devicesToCheck = Set<DeviceID>(entries.filter(\.mayRepeat).map(\.status.peer.id))
    let repeats: Set<[UInt8]> = try Store.arrivalKeys(with: devicesToCheck, in: connection)
    let newEntries: [LogEntry] = entries.filter { !$0.mayRepeat || !repeats.contains($0.key) }
    try Store.append(newEntries.map { $0.ending.record(of: $0.status, key: $0.key) }, in: connection)
    try hooks?.add(newEntries.flatMap { $0.ending.hookJobs(from: $0.status.peer) }, in: connection)
    for id in work.retractions { try Store.retractCancel(of: id.bytes, in: connection) }
    return repeats
  }

  /// Returns the value of the `scope` column for the records of a scope.
  private func name(of scope: Scope) -> [UInt8] {
    switch scope {
    case .offers: Array("offers".utf8)
    case .sends, .unacknowledgedCancels: Self.sendScope
    case .outbox: outbox.withLock { $0?.bytes } ?? []
    }
  }

  // MARK: Rows

  static let sendScope = Array("sends".utf8)

  static func insert(
    _ record: TransferRecord, peer: String, scope: [UInt8], in connection: Database.Connection
  ) throws {
    var source: [UInt8]? = record.order.map { Array($0.key.utf8) }
    if case .outbox(let path) = record.origin { source = path.bytes }
    // An open incoming transfer stores the current time instead. Its expiry is derived from that when it is
    // restored.
    let expiry: Int64 = record.isOutgoing || record.outcome != nil ? record.expiry : FileTime.now.seconds
    try connection.execute(
      "REPLACE INTO transfers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", scope,
      Int64(bitPattern: record.id.value), record.resource.bytes, record.flow.device.stored, peer, source,
      try record.order.map { Array(try JSONEncoder().encode($0)) }, record.name, record.size.bytes,
      record.size.entries, record.bytes, record.version.bigEndianBytes, record.rank, record.wish.stored,
      record.outcome?.stored, record.outcomeVersion.bigEndianBytes, record.isCancelUnacknowledged,
      record.wasAsked, expiry, record.isPausedByPeer && !record.isOutgoing)
  }

  /// Deletes all but the newest records of interrupted sends, since the user may never run those commands
  /// again. Queued sends, whose JSON has a `source`, and unacknowledged cancels are kept.
  private static func forgetOldSends(in connection: Database.Connection) throws {
    try connection.execute(
      """
      DELETE FROM transfers WHERE scope = ?1 AND id IN (
        SELECT id FROM transfers WHERE scope = ?1 AND NOT is_untold AND NOT instr(send_order, ?2)
        ORDER BY rank DESC LIMIT -1 OFFSET ?3)
      """, sendScope, Array(#""source":"#.utf8), KitLimits.unfinishedSends)
  }

  /// Decodes a row of the `transfers` table, whose columns are in the order of `insert`. Returns nil for a
  /// bad row.
  private static func decode(_ row: Database.Row) -> (record: TransferRecord, peer: String)? {
    guard let id = row.integer(1), let resource = row.blob(2).flatMap(ResourceID.init(bytes:)),
      let device = row.text(3)
    else { return nil }
    var origin: TransferRecord.Origin = row.blob(5).map { .outbox(OutboxPath(relative: $0)) } ?? .offer
    if let json = row.blob(6) {
      guard let order = try? JSONDecoder().decode(SendOrder.self, from: Data(json)) else { return nil }
      origin = .send(order)
    }
    var record = TransferRecord(
      resource: resource, id: TransferID(value: UInt64(bitPattern: id)),
      flow: Flow(device: DeviceID(stored: device), direction: row.blob(5) == nil ? .incoming : .outgoing),
      origin: origin, name: row.text(7) ?? "", rank: row.integer(12) ?? 0)
    record.size = ItemSize(bytes: row.integer(8), entries: Int(row.integer(9) ?? 1))
    record.bytes = row.integer(10) ?? 0
    record.version = row.blob(11).flatMap(UInt128.init(bigEndianBytes:)) ?? 0
    record.wish = TransferRecord.Wish(stored: row.text(13))
    record.outcome = row.text(14).map(TransferRecord.Outcome.init(stored:))
    record.outcomeVersion = row.blob(15).flatMap(UInt128.init(bigEndianBytes:)) ?? 0
    record.isCancelUnacknowledged = row.integer(16) == 1
    record.wasAsked = row.integer(17) == 1
    record.expiry = row.integer(18) ?? .max
    record.isPausedByPeer = row.integer(19) == 1
    return (record, row.text(4) ?? "")
  }

  static func write(_ pauses: QueuePauses, in connection: Database.Connection) throws {
    try connection.execute("DELETE FROM pauses")
    for device in pauses.exceptions.map(\.stored) + (pauses.isAllPaused ? [everyDevice] : []) {
      try connection.execute("INSERT INTO pauses VALUES (?)", device)
    }
  }

  private static let everyDevice: String = "*"

  private func readPauses() throws -> QueuePauses {
    let devices: [String] = try home.store.database.query("SELECT device FROM pauses").compactMap {
      $0.text(0)
    }
    return QueuePauses(
      isAllPaused: devices.contains(Self.everyDevice),
      exceptions: Set(devices.filter { $0 != Self.everyDevice }.map(DeviceID.init(stored:))))
  }
}

extension TransferRecord {
  fileprivate var scope: RecordStore.Scope {
    if isInOutbox { return .outbox }
    return isOutgoing ? .sends() : .offers
  }
}

extension TransferRecord.Wish {
  fileprivate var stored: String {
    switch self {
    case .go: "go"
    case .pause: "pause"
    case .cancel(let cause): cause.rawValue
    }
  }

  fileprivate init(stored: String?) {
    if let cause = stored.flatMap(TransferRecord.Cause.init) {
      self = .cancel(cause)
    } else {
      self = stored == "pause" ? .pause : .go
    }
  }
}

extension TransferRecord.Outcome {
  private static let heldPrefix: String = "held: "
  private static let unconfirmedPrefix: String = "unconfirmed: "

  fileprivate var stored: String {
    switch self {
    case .arrived: "arrived"
    case .cancelled: "cancelled"
    case .held(let reason): Self.heldPrefix + reason
    case .unconfirmed(let reason): Self.unconfirmedPrefix + reason
    }
  }

  fileprivate init(stored: String) {
    if stored.hasPrefix(Self.unconfirmedPrefix) {
      self = .unconfirmed(String(stored.trimmingPrefix(Self.unconfirmedPrefix)))
    } else {
      self =
        [Self.arrived, .cancelled].first { $0.stored == stored }
        ?? .held(String(stored.trimmingPrefix(Self.heldPrefix)))
    }
  }
}

extension DeviceID {
  /// The ID as the databases store it: a native ID as it is, and any other ID as `kind:text`.
  var stored: String { kind == .native ? text : "\(kind.rawValue):\(text)" }

  init(stored: String) {
    let parts: [Substring] = stored.split(separator: ":", maxSplits: 1)
    let kind: Kind? = parts.count == 2 ? Kind(rawValue: String(parts[0])) : nil
    self.init(kind: kind ?? .native, text: kind == nil ? stored : String(parts[1]))
  }
}
