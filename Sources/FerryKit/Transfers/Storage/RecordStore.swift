import FerryHome
import FoundationEssentials
import NearbyPlatform
import NearbyPlatformStorage
import NearbyResources

/// The `transfers` and `pauses` tables of ferry.db, as one command reads and writes them.
///
/// Each stored record has one owner at a time, so commands never write over each other. docs/internals/storage.md says who.
final class RecordStore: Sendable {
  /// Which records a command asks for.
  enum Scope {
    case offers
    case outbox
    /// With a key, only those of that order and those that have a cancel to tell.
    case sends(key: String? = nil)
  }

  /// The outbox that this command's outbox records belong to, with links resolved.
  let outbox = Locked<LocalPath?>(nil)
  /// Set in a command that receives.
  let hook = Locked<ArrivalHook?>(nil)
  let locks: QueueLocks
  private let home: Home
  private let isReadOnly: Bool
  private let warn: @Sendable (String) -> Void
  private let lastFailure = Locked<String?>(nil)

  init(in home: Home, isReadOnly: Bool, warn: @escaping @Sendable (String) -> Void) {
    self.home = home
    self.isReadOnly = isReadOnly
    self.warn = warn
    locks = QueueLocks(in: home.settings.state)
  }

  func read(_ scope: Scope) async throws -> ([(record: TransferRecord, peer: String)], QueuePauses) {
    try await onBlockingThreads { [self] in
      try EarlierQueue(of: home, warn: warn).importOnce()
      var key: [UInt8]?
      if case .sends(let text) = scope { key = text.map { Array($0.utf8) } }
      let rows: [Database.Row] = try home.store.database.query(
        "SELECT * FROM transfers WHERE scope = ?1 AND (?2 IS NULL OR source = ?2 OR is_untold) ORDER BY rank",
        name(of: scope), key)
      return (rows.compactMap(Self.decode), try readPauses())
    }
  }

  /// Writes a batch of work in one transaction. Returns the keys of the arrivals that the history had already.
  ///
  /// A failure is only a warning, since a full disk must not keep the user from moving files off it.
  func save(_ work: Work) async -> Set<[UInt8]> {
    let entries: [LogEntry] = work.entries
    let isEmpty: Bool =
      work.writes.isEmpty && work.pauses == nil && work.retractions.isEmpty && entries.isEmpty
    guard !isEmpty, !isReadOnly else { return [] }
    let hooks: HookQueue? = hook.withLock { $0?.isOn == true ? $0?.jobs : nil }
    // Once the sender has its receipt, nothing would bring back a job that a power cut took.
    let isDurable: Bool = work.isDurable || (hooks != nil && entries.contains { !$0.ending.paths.isEmpty })
    do {
      let repeats: Set<[UInt8]> = try await onBlockingThreads { [self] in
        try home.store.database.transaction(durable: isDurable) { try write(work, entries, hooks, in: $0) }
      }
      lastFailure.withLock { $0 = nil }
      return repeats
    } catch {
      hooks?.addUnstored(entries.flatMap { $0.ending.hookJobs(from: $0.status.peer) })
      let message: String = "the history and the queue are not being saved: \(error)"
      if lastFailure.withLock({ exchange(&$0, with: message) }) != message { warn(message) }
      return []
    }
  }

  /// A decision that is not on disk must not be reported as taken.
  func checkLastSave() throws(FerryError) {
    guard let failure = lastFailure.withLock({ $0 }) else { return }
    throw FerryError(.failed, "that lasts only until Ferry stops, because \(failure)")
  }

  private func write(
    _ work: Work, _ entries: [LogEntry], _ hooks: HookQueue?, in connection: Database.Connection
  ) throws -> Set<
    [UInt8]
  > {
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
    let doubtful = Set<DeviceID>(entries.filter(\.mayRepeat).map(\.status.peer.id))
    let repeats: Set<[UInt8]> = try Store.arrivalKeys(with: doubtful, in: connection)
    let news: [LogEntry] = entries.filter { !$0.mayRepeat || !repeats.contains($0.key) }
    try Store.append(news.map { $0.ending.record(of: $0.status, key: $0.key) }, in: connection)
    try hooks?.add(news.flatMap { $0.ending.hookJobs(from: $0.status.peer) }, in: connection)
    for id in work.retractions { try Store.retractCancel(of: id.bytes, in: connection) }
    return repeats
  }

  private func name(of scope: Scope) -> [UInt8] {
    switch scope {
    case .offers: Array("offers".utf8)
    case .sends: Self.sendScope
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
    // An open offer is stored with the time when it was last heard of.
    let expiry: Int64 = record.isOutgoing || record.outcome != nil ? record.expiry : FileTime.now.seconds
    try connection.execute(
      "REPLACE INTO transfers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", scope,
      Int64(bitPattern: record.id.value), record.resource.bytes, record.flow.device.stored, peer, source,
      try record.order.map { Array(try JSONEncoder().encode($0)) }, record.name, record.size.bytes,
      record.size.entries, record.bytes, record.version.bigEndianBytes, record.rank, record.wish.stored,
      record.outcome?.stored, record.outcomeVersion.bigEndianBytes, record.isUntold, record.wasAsked, expiry)
  }

  /// Nobody may ever run an interrupted `ferry send` again, so only the newest are kept.
  private static func forgetOldSends(in connection: Database.Connection) throws {
    try connection.execute(
      """
      DELETE FROM transfers WHERE scope = ?1 AND id IN (
        SELECT id FROM transfers WHERE scope = ?1 AND NOT is_untold AND NOT instr(send_order, ?2)
        ORDER BY rank DESC LIMIT -1 OFFSET ?3)
      """, sendScope, Array(#""source":"#.utf8), KitLimits.unfinishedSends)
  }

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
    record.isUntold = row.integer(16) == 1
    record.wasAsked = row.integer(17) == 1
    record.expiry = row.integer(18) ?? .max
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
  fileprivate var scope: RecordStore.Scope { isInOutbox ? .outbox : isOutgoing ? .sends() : .offers }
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
    self = stored.flatMap(TransferRecord.Cause.init).map(Self.cancel) ?? (stored == "pause" ? .pause : .go)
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
  /// As the tables hold it.
  var stored: String { kind == .native ? text : "\(kind.rawValue):\(text)" }

  init(stored: String) {
    let parts: [Substring] = stored.split(separator: ":", maxSplits: 1)
    let kind: Kind? = parts.count == 2 ? Kind(rawValue: String(parts[0])) : nil
    self.init(kind: kind ?? .native, text: kind == nil ? stored : String(parts[1]))
  }
}
