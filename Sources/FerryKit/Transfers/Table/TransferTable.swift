import FerryHome
import NearbyResources

/// All transfers that one running command owns, with their queues and their drops.
///
/// The table does no I/O and reads no clock. It collects `Work`, which `TransferRegistry` carries out. The
/// table is not thread-safe, so it is only used under the registry's lock. A change costs O(log n).
final class TransferTable {
  let ownID: DeviceID
  /// The current monotonic time. The registry sets `now` and `date` before each update.
  var now: ContinuousClock.Instant
  /// The current wall-clock time, in seconds since 1970.
  var date: Int64
  /// How many seconds the inbox keeps the partial content of an interrupted transfer.
  var partialLifetime: Int64 = 7 * 86400
  var acceptance: Settings.Acceptance = .ask
  /// The devices that were trusted at the last call of `adopt`.
  var trusted: Set<DeviceID> = []
  var pauses = QueuePauses()
  /// The receivers that have paused all transfers from this device.
  var pausingPeers: Set<DeviceID> = []
  /// Whether the outbox is still inspecting a long list of files. Meanwhile, `canSendOffer` holds back an
  /// unattended queue whose `FileBurst` is over, so that the files share offers.
  var areMoreComing: Bool = false
  var work = Work()
  private(set) var rows: [TransferID: TransferRow] = [:]
  private(set) var queues: [QueueKey: DeviceQueue] = [:]
  private(set) var drops: [Flow: Drop] = [:]
  /// The latest name, standing and address of each other device.
  private(set) var peers: [DeviceID: Destination] = [:]
  private var rowsByItem: [OutboxPath: [TransferRow]] = [:]
  /// The records whose save is deferred until `saveTime`.
  private var unsaved: Set<TransferID> = []
  private var saveTime: ContinuousClock.Instant?
  private var nextExpiry: Int64 = .max
  private var counter: Int64

  init(of ownID: DeviceID, at now: ContinuousClock.Instant, date: Int64) {
    self.ownID = ownID
    self.now = now
    self.date = date
    // Ranks are stored, so each run must start above the ranks of earlier runs. The shift leaves room for 16
    // million numbers a second.
    counter = date << 24
  }

  // MARK: Reading

  subscript(id: TransferID) -> TransferRecord? { rows[id]?.record }

  var items: [OutboxPath] { Array(rowsByItem.keys) }

  func rows(of item: OutboxPath) -> [TransferRow] { rowsByItem[item] ?? [] }

  func device(_ id: DeviceID) -> Device { peers[id]?.device ?? Device(id: id, name: id.short) }

  func destination(of key: QueueKey) -> Destination {
    Destination(
      device: device(key.device), address: key.address ?? (key.isAttended ? nil : peers[key.device]?.address))
  }

  func id(of resource: ResourceID, in flow: Flow) -> TransferID {
    flow.direction == .outgoing
      ? TransferID(of: resource, from: ownID, to: flow.device)
      : TransferID(of: resource, from: flow.device, to: ownID)
  }

  /// When `tick` must next be called, or nil if nothing is scheduled.
  var deadline: ContinuousClock.Instant? {
    let bursts: [ContinuousClock.Instant?] = queues.values.map {
      $0.hasWaiting && !$0.burst.isOver(at: now) ? $0.burst.end : nil
    }
    let expiry: ContinuousClock.Instant? =
      nextExpiry == .max ? nil : now + .seconds(min(nextExpiry - date, 3600))
    return (bursts + drops.values.map(\.nextPoll) + [saveTime, expiry]).compactMap { $0 }.min()
  }

  // MARK: Changing

  /// Returns a number that is higher than all earlier results, for use as a rank or an attempt number.
  func nextSerial() -> Int64 {
    counter += 1
    return counter
  }

  /// Adds or updates a device. Omitting `address` keeps the known address, and `.some(nil)` clears it.
  func register(_ device: Device, at address: String?? = nil) {
    peers[device.id] = Destination(device: device, address: address ?? peers[device.id]?.address)
  }

  func forgetAddresses() { peers = peers.mapValues { Destination(device: $0.device) } }

  /// Returns a new record at the end of the queue, paused if its device is paused. The record is not
  /// inserted.
  func makeRecord(
    of resource: ResourceID, in flow: Flow, named name: String, origin: TransferRecord.Origin,
    id known: TransferID? = nil
  )
    -> TransferRecord
  {
    var record = TransferRecord(
      resource: resource, id: known ?? id(of: resource, in: flow), flow: flow, origin: origin, name: name,
      rank: nextSerial())
    record.wish = pauses.wish(for: flow.device)
    return record
  }

  /// Adds a record, and replaces any record with the same ID. An `urgency` of nil means that the record was
  /// read from the database and needs no saving.
  @discardableResult
  func insert(_ record: TransferRecord, saving urgency: TransferEffect.Urgency?) -> TransferRow {
    let row = TransferRow(record)
    row.isInStore = urgency == nil || rows[record.id]?.isInStore == true
    if let replaced = rows[record.id] { unload(replaced) }
    rows[record.id] = row
    if record.isOutgoing {
      row.record.isPausedByPeer = record.outcome == nil && pausingPeers.contains(record.flow.device)
    }
    if let item = record.item { rowsByItem[item, default: []].append(row) }
    if let urgency { save(row, urgency) } else { apply(.restored, to: row) }
    return row
  }

  /// Adds the records and pauses that were read from the database. It skips records that are loaded already,
  /// and records and pauses that have a write pending.
  func restore(_ stored: [(record: TransferRecord, peer: String)], pauses storedPauses: QueuePauses) {
    if work.pauses == nil { pauses = storedPauses }
    for (record, peer) in stored where rows[record.id] == nil && work.writes[record.id] == nil {
      let device: DeviceID = record.flow.device
      if peers[device] == nil, device != .unassigned { register(Device(id: device, name: peer)) }
      insert(record, saving: nil)
    }
  }

  func apply(_ change: TransferChange, to id: TransferID) {
    if let row = rows[id] { apply(change, to: row) }
  }

  /// Applies a change to a row's record, turns the effects into work, and removes the record if it is
  /// finished.
  func apply(_ change: TransferChange, to row: TransferRow) {
    let context = TransferContext(
      time: date, standingWish: pauses.wish(for: row.record.flow.device), partialLifetime: partialLifetime)
    let effects: [TransferEffect] = row.record.apply(change, in: context)
    for effect in effects { perform(effect, for: row) }
    if row.record.isFinished {
      remove(row)
      return
    }
    // A `renew` effect has replaced the row if the table no longer holds it.
    guard rows[row.record.id] === row else { return }
    nextExpiry = min(nextExpiry, row.record.expiry)
    updateDropAndQueue(for: row, share: Drop.Share(of: row.record, in: context))
  }

  /// Removes a transfer from memory but keeps its stored record, so that another command can continue it. A
  /// running attempt postpones the item, and a transfer that was shown gets an `interrupted` event.
  func unload(_ row: TransferRow) {
    if unsaved.contains(row.record.id) { save(row, .now) }
    if let attempt = row.record.attempt { perform(.command(.postpone, attempt: attempt), for: row) }
    if row.record.isShown { perform(.report(.interrupted), for: row) }
    detach(row)
  }

  /// Returns the queue for a key, and creates the queue if needed.
  func queue(_ key: QueueKey) -> DeviceQueue {
    if let queue = queues[key] { return queue }
    let queue = DeviceQueue(key)
    queues[key] = queue
    return queue
  }

  /// Runs the expiries, saves and reports that are due, and passes each queue's changed demand to its
  /// courier. The registry calls this after every update.
  func tick() {
    if nextExpiry <= date { expire() }
    if let saveTime, saveTime <= now { saveAll() }
    for (flow, drop) in drops {
      if let due = drop.nextPoll, due <= now { pollDrop(of: flow) }
    }
    for queue in queues.values {
      let demand = DeviceQueue.Demand(needsConnection: !queue.isUnused, hasOffers: canSendOffer(queue))
      if exchange(&queue.lastDemand, with: demand) != demand {
        work.tasks.append(.dispatch(queue.key, demand))
      }
    }
  }

  /// Returns whether the queue has an offer that need not wait for more files.
  ///
  /// A device that is not trusted asks its user about each offer, so it gets a whole drop in as few as
  /// possible. A trusted device gets a lone file at once, and a long drop while that goes on.
  func canSendOffer(_ queue: DeviceQueue) -> Bool {
    guard queue.canOffer else { return false }
    if queue.burst.isOver(at: now) { return queue.key.isAttended || !areMoreComing }
    return trusted.contains(queue.key.device) && (queue.burst.isOneFile || queue.hasFullOffer)
  }

  func saveAll() {
    saveTime = nil
    for id in exchange(&unsaved, with: []) {
      if let row = rows[id] { save(row, .now) }
    }
  }

  /// Unloads all transfers and ends their drops, because the command is stopping.
  func close() {
    rows.values.forEach(unload)
    // A drop ends only after a quiet gap, so the table's clock skips that gap.
    now += KitLimits.dropGap
    drops.keys.forEach(pollDrop)
  }

  // MARK: Effects

  private func perform(_ effect: TransferEffect, for row: TransferRow) {
    switch effect {
    case .save(let urgency):
      // A record that is already stored is saved at once, so that it never lags behind the history or an
      // offer.
      save(row, row.isInStore ? max(urgency, .now) : urgency)
    case .report(let milestone):
      work.tasks.append(.report(event(milestone, of: row)))
    case .log(let ending, let attempt):
      log(ending, of: row, attempt: attempt)
    case .retract:
      work.retractions.append(row.record.id)
    case .command(let command, let attempt):
      work.tasks.append(.steer(row.record.resource, command, attempt: attempt))
    case .sendNote(let kind, let version):
      work.tasks.append(
        .sendNote(SteeringNote(kind, item: row.record.resource, version: version), row.record.flow))
    case .discard:
      work.tasks.append(.discard(row.record))
    case .updateOwner(let update):
      work.tasks.append(.updateOwner(row.record, update))
    case .renew:
      renew(row)
    }
  }

  private func log(_ ending: TransferEnding, of row: TransferRow, attempt: Int?) {
    var entry = LogEntry(status: status(of: row), ending: ending, id: row.record.id, attempt: attempt)
    entry.version = row.record.version
    entry.mayRepeat = ending.isRepeat || (row.record.mayBeLogged && row.record.isOutgoing)
    work.tasks.append(.log(entry))
    guard ending.hasArrived else { return }
    drops[row.record.flow, default: Drop(at: now)].noteArrival(
      of: row.record.bytes, named: ending.title(for: row.record.name), at: ending.paths.first, now: now)
  }

  private func renew(_ row: TransferRow) {
    let old: TransferRecord = row.record
    var record: TransferRecord = makeRecord(
      of: ResourceID(), in: old.flow, named: old.name, origin: old.origin)
    record.wish = old.wish
    record.rank = old.rank
    record.wasAsked = old.wasAsked
    remove(row)
    insert(record, saving: .durably)
    work.tasks.append(.updateOwner(record, .changed))
  }

  private func save(_ row: TransferRow, _ urgency: TransferEffect.Urgency) {
    guard row.record.isStored else { return }
    // An item's stored records define its set of devices, so the database must have all of them or none.
    let siblings: [TransferRow] = row.isInStore ? [] : row.record.item.map(rows(of:)) ?? []
    guard urgency > .later || siblings.contains(where: \.isInStore) else {
      unsaved.insert(row.record.id)
      saveTime = saveTime ?? now + KitLimits.saveDelay
      return
    }
    unsaved.remove(row.record.id)
    row.isInStore = true
    work.writes[row.record.id] = .save(row.record, peer: device(row.record.flow.device).name)
    work.isDurable = work.isDurable || urgency == .durably
    for sibling in siblings where !sibling.isInStore { save(sibling, .now) }
  }

  private func remove(_ row: TransferRow) {
    guard rows[row.record.id] === row else { return }
    if row.isInStore { work.writes[row.record.id] = .delete(row.record) }
    detach(row)
  }

  private func detach(_ row: TransferRow) {
    rows[row.record.id] = nil
    unsaved.remove(row.record.id)
    if let item = row.record.item {
      let others: [TransferRow] = rows(of: item).filter { $0 !== row }
      rowsByItem[item] = others.isEmpty ? nil : others
    }
    row.record.stage = .idle
    row.record.isCancelUnacknowledged = false
    updateDropAndQueue(for: row, share: nil)
    guard rows.isEmpty else { return }
    // Swift's collections never shrink, so they are replaced to release their memory.
    rows = [:]
    rowsByItem = [:]
    unsaved = []
    saveTime = nil
    nextExpiry = .max
  }

  /// Brings a transfer's part in its drop's totals, and its place in its `DeviceQueue`, up to date with its
  /// record. `share` is its new part in the totals. Incoming transfers have no queue.
  private func updateDropAndQueue(for row: TransferRow, share: Drop.Share?) {
    let flow: Flow = row.record.flow
    if row.share != share {
      drops[flow, default: Drop(at: now)].replace(exchange(&row.share, with: share), with: share, at: now)
    }
    if row.record.isShown, share != nil { drops[flow]?.delay = row.record.delay }
    let needsConnection: Bool =
      row.record.hasCancelToSend || (row.record.stage != .idle && row.record.wish == .go)
    guard row.queue != nil || (needsConnection && row.record.isOutgoing && row.record.isStored) else {
      return
    }
    let queue: DeviceQueue =
      row.queue ?? queue(QueueKey(device: flow.device, address: row.record.order?.address))
    row.queue = queue
    if exchange(&row.needsConnection, with: needsConnection) != needsConnection {
      queue.activeTransferCount += needsConnection ? 1 : -1
    }
    queue.move(row, to: DeviceQueue.Place(of: row.record))
  }

  /// Reports the progress of a drop, and removes the drop once it has ended.
  private func pollDrop(of flow: Flow) {
    guard let (events, notice) = drops[flow]?.poll(at: flow, with: device(flow.device), now: now) else {
      return
    }
    work.tasks += events.map(Work.Task.report)
    if let notice { work.tasks.append(.notify(notice)) }
    guard case .queueEnded? = events.last else { return }
    drops[flow] = nil
    // Any stranger can add itself to `peers`, so unused strangers are removed to bound the memory.
    if peers.count > KitLimits.sightings {
      let needed = Set<DeviceID>(rows.values.map(\.record.flow.device) + drops.keys.map(\.device))
      peers = peers.filter { needed.contains($0.key) || $0.value.isApproved }
    }
  }

  private func expire() {
    nextExpiry = .max
    for row in rows.values {
      if row.record.expiry <= date { apply(.expired, to: row) }
      nextExpiry = min(nextExpiry, row.record.expiry)
    }
  }
}
