import FerryHome
import NearbyResources

/// A record in its table, with what the table has worked out from it.
final class TransferRow {
  var record: TransferRecord
  var queue: DeviceQueue?
  var place: DeviceQueue.Place?
  var share: Drop.Share?
  var carriers: [CarrierStatus]?
  /// On what grounds its latest attempt was let in.
  var grounds: Grounds?
  /// How many items were offered together with it.
  var listSize: Int32?
  /// It may share no offer with others.
  var travelsAlone: Bool = false
  var isClient: Bool = false
  var isInStore: Bool = false

  init(_ record: TransferRecord) { self.record = record }
}

/// Every transfer that one command has in hand, with their queues and their drops.
///
/// Like a record, it does no I/O and reads no clock: it gathers `Work`, which `TransferRegistry` carries out.
/// It is not thread-safe. A change costs O(log n).
final class TransferTable {
  let own: DeviceID
  var now: ContinuousClock.Instant
  /// Seconds since 1970.
  var date: Int64
  var partialLifetime: Int64 = 7 * 86400
  var acceptance: Settings.Acceptance = .ask
  /// The devices that were trusted at the last `adopt`.
  var trusted: Set<DeviceID> = []
  var pauses = QueuePauses()
  /// The devices that have paused all that they get from this one.
  var pausingPeers: Set<DeviceID> = []
  /// Set while a long list of files is being inspected, which should go together.
  var areMoreComing: Bool = false
  var work = Work()
  private(set) var rows: [TransferID: TransferRow] = [:]
  private(set) var queues: [QueueKey: DeviceQueue] = [:]
  private(set) var drops: [Flow: Drop] = [:]
  /// The other devices, as they are known now.
  private(set) var peers: [DeviceID: Destination] = [:]
  private var rowsByItem: [OutboxPath: [TransferRow]] = [:]
  private var unsaved: Set<TransferID> = []
  private var saveTime: ContinuousClock.Instant?
  private var nextExpiry: Int64 = .max
  private var counter: Int64

  init(of own: DeviceID, at now: ContinuousClock.Instant, date: Int64) {
    self.own = own
    self.now = now
    self.date = date
    // Ranks outlast a restart, so each run starts above those before it.
    counter = date << 24
  }

  // MARK: Looking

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
      ? TransferID(of: resource, from: own, to: flow.device)
      : TransferID(of: resource, from: flow.device, to: own)
  }

  /// When `tick` is due.
  var deadline: ContinuousClock.Instant? {
    let bursts: [ContinuousClock.Instant?] = queues.values.map {
      $0.hasWaiting && !$0.burst.isOver(at: now) ? $0.burst.end : nil
    }
    let expiry: ContinuousClock.Instant? =
      nextExpiry == .max ? nil : now + .seconds(min(nextExpiry - date, 3600))
    return (bursts + drops.values.map(\.nextLook) + [saveTime, expiry]).compactMap { $0 }.min()
  }

  // MARK: Changing

  /// A number that is higher than any before it, for ranks and attempts.
  func count() -> Int64 {
    counter += 1
    return counter
  }

  func introduce(_ device: Device, at address: String?? = nil) {
    peers[device.id] = Destination(device: device, address: address ?? peers[device.id]?.address)
  }

  func forgetAddresses() { peers = peers.mapValues { Destination(device: $0.device) } }

  func makeRecord(
    of resource: ResourceID, in flow: Flow, named name: String, origin: TransferRecord.Origin,
    id known: TransferID? = nil
  )
    -> TransferRecord
  {
    var record = TransferRecord(
      resource: resource, id: known ?? id(of: resource, in: flow), flow: flow, origin: origin, name: name,
      rank: count())
    record.wish = pauses.wish(for: flow.device)
    return record
  }

  /// Adds a record, in the place of any with its ID. Without `urgency`, it was read from the store.
  @discardableResult
  func enter(_ record: TransferRecord, saving urgency: TransferEffect.Urgency?) -> TransferRow {
    let row = TransferRow(record)
    row.isInStore = urgency == nil || rows[record.id]?.isInStore == true
    rows[record.id].map(unload)
    rows[record.id] = row
    row.record.isPausedByPeer =
      record.isOutgoing && record.outcome == nil && pausingPeers.contains(record.flow.device)
    if let item = record.item { rowsByItem[item, default: []].append(row) }
    if let urgency { save(row, urgency) } else { apply(.restored, to: row) }
    return row
  }

  /// Takes up what the store has, as far as the table knows nothing newer.
  func restore(_ stored: [(record: TransferRecord, peer: String)], pauses storedPauses: QueuePauses) {
    if work.pauses == nil { pauses = storedPauses }
    for (record, peer) in stored where rows[record.id] == nil && work.writes[record.id] == nil {
      let device: DeviceID = record.flow.device
      if peers[device] == nil, device != .nobody { introduce(Device(id: device, name: peer)) }
      enter(record, saving: nil)
    }
  }

  func apply(_ change: TransferChange, to id: TransferID) {
    if let row = rows[id] { apply(change, to: row) }
  }

  func apply(_ change: TransferChange, to row: TransferRow) {
    let world = Circumstances(
      time: date, standingWish: pauses.wish(for: row.record.flow.device), partialLifetime: partialLifetime)
    let effects: [TransferEffect] = row.record.apply(change, in: world)
    for effect in effects { perform(effect, for: row) }
    guard !row.record.isFinished else { return remove(row) }
    guard rows[row.record.id] === row else { return }
    nextExpiry = min(nextExpiry, row.record.expiry)
    account(for: row, share: Drop.Share(of: row.record, in: world))
  }

  /// Lets go of a transfer, and leaves what the store has of it.
  func unload(_ row: TransferRow) {
    if unsaved.contains(row.record.id) { save(row, .now) }
    if let attempt = row.record.attempt { perform(.halt(.putOff, attempt: attempt), for: row) }
    if row.record.isShown { perform(.report(.interrupted), for: row) }
    detach(row)
  }

  func queue(_ key: QueueKey) -> DeviceQueue {
    if let queue = queues[key] { return queue }
    let queue = DeviceQueue(key)
    queues[key] = queue
    return queue
  }

  /// Does what is due, and tells each courier whether it is needed. It follows every group of changes.
  func tick() {
    if nextExpiry <= date { expire() }
    if let saveTime, saveTime <= now { saveAll() }
    for (flow, drop) in drops where drop.nextLook.map({ $0 <= now }) == true { look(at: flow) }
    for queue in queues.values {
      let demand = DeviceQueue.Demand(needsConnection: !queue.isUnused, hasOffers: mayLeave(queue))
      if exchange(&queue.told, with: demand) != demand { work.tasks.append(.dispatch(queue.key, demand)) }
    }
  }

  func mayLeave(_ queue: DeviceQueue) -> Bool {
    queue.canOffer && queue.burst.isOver(at: now) && (queue.key.isAttended || !areMoreComing)
  }

  func saveAll() {
    saveTime = nil
    for id in exchange(&unsaved, with: []) { rows[id].map { save($0, .now) } }
  }

  /// For a command that stops.
  func close() {
    rows.values.forEach(unload)
    now += KitLimits.jobGap
    drops.keys.forEach(look)
  }

  // MARK: Consequences

  private func perform(_ effect: TransferEffect, for row: TransferRow) {
    switch effect {
    case .save(let urgency):
      // What the store has must never be behind the history, or behind what the other device was offered.
      save(row, row.isInStore ? max(urgency, .now) : urgency)
    case .report(let milestone):
      work.tasks.append(.report(event(milestone, of: row)))
    case .log(let ending, let attempt):
      log(ending, of: row, attempt: attempt)
    case .retract:
      work.retractions.append(row.record.id)
    case .halt(let halt, let attempt):
      work.tasks.append(.halt(row.record.resource, halt, attempt: attempt))
    case .say(let kind, let version):
      work.tasks.append(
        .say(SteeringNote(kind, item: row.record.resource, version: version), row.record.flow))
    case .discard:
      work.tasks.append(.discard(row.record))
    case .handBack(let handback):
      work.tasks.append(.handBack(row.record, handback))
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
    enter(record, saving: .durably)
    work.tasks.append(.handBack(record, .changed))
  }

  private func save(_ row: TransferRow, _ urgency: TransferEffect.Urgency) {
    guard row.record.isStored else { return }
    // An item's stored records say who it is for, so the store must have all of them or none.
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
    row.record.isUntold = false
    account(for: row, share: nil)
    guard rows.isEmpty else { return }
    // Collections never shrink by themselves.
    rows = [:]
    rowsByItem = [:]
    unsaved = []
    saveTime = nil
    nextExpiry = .max
  }

  /// Brings the row's drop and queue up to date with its record.
  private func account(for row: TransferRow, share: Drop.Share?) {
    let flow: Flow = row.record.flow
    if row.share != share {
      drops[flow, default: Drop(at: now)].replace(exchange(&row.share, with: share), with: share, at: now)
    }
    if row.record.isShown, share != nil { drops[flow]?.delay = row.record.delay }
    let isClient: Bool = row.record.hasCancelToSay || (row.record.stage != .idle && row.record.wish == .go)
    guard row.queue != nil || (isClient && row.record.isOutgoing && row.record.isStored) else { return }
    let queue: DeviceQueue =
      row.queue ?? queue(QueueKey(device: flow.device, address: row.record.order?.address))
    row.queue = queue
    if exchange(&row.isClient, with: isClient) != isClient { queue.clients += isClient ? 1 : -1 }
    queue.move(row, to: DeviceQueue.Place(of: row.record))
  }

  private func look(at flow: Flow) {
    guard let (events, notice) = drops[flow]?.look(at: flow, with: device(flow.device), now: now) else {
      return
    }
    work.tasks += events.map(Work.Task.report)
    if let notice { work.tasks.append(.notify(notice)) }
    guard case .queueEnded? = events.last else { return }
    drops[flow] = nil
    // Any device can make itself known, so strangers must not pile up.
    if peers.count > KitLimits.sightings {
      let needed = Set<DeviceID>(rows.values.map(\.record.flow.device) + drops.keys.map(\.device))
      peers = peers.filter { needed.contains($0.key) || $0.value.isVouchedFor }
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
