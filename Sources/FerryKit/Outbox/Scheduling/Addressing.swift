import FerryHome
import NearbyPlatform
import NearbyResources

/// Gives each outbox item a record for each of its devices. `OutboxScheduler` uses it.
///
/// An item's devices are fixed when they are first known. It goes to no other without the user's word.
final class Addressing {
  private static let unaddressed: String = "it was dropped before it had a device; `ferry resume` sends it"

  /// The items that are found at the start may have been offered by a run that never wrote them down.
  var isFirstListing: Bool = true
  private(set) var addressees: Addressees
  private let outbox: LocalPath
  private let table: TransferTable
  private var adviceGiven: Set<String> = []

  init(of outbox: LocalPath, addressees: Addressees, in table: TransferTable) {
    self.outbox = outbox
    self.addressees = addressees
    self.table = table
    introduceChosen()
  }

  /// Takes up a change to the known devices or to `--to`. Returns whether it may change where items go.
  func change(_ change: (inout Addressees) -> Void) -> Bool {
    let before: [String] = addressees.standings
    change(&addressees)
    introduceChosen()
    guard addressees.standings != before else { return false }
    adviceGiven = []
    return true
  }

  /// Returns the item's rows, and what keeps it from having a device, if anything does.
  func address(_ item: OutboxItem, warn: (String) -> Void) -> (rows: [TransferRow], advice: Delay?) {
    let path: OutboxPath = item.path
    for row in rows(of: path)
    where row.record.flow.device != .nobody && !addressees.allows(row.record.flow.device, for: path) {
      dismiss(row, of: item)
    }
    let present: [TransferRow] = rows(of: path)
    let placeholder: TransferRow? = present.first {
      $0.record.flow.device == .nobody && $0.record.outcome == nil
    }
    if path.queued != nil {
      let lost: DeviceID? = present.map(\.record.flow.device).first { !addressees.allows($0, for: path) }
      return (present, lost.map { .note(Addressees.advice(onUntrusted: table.device($0))) })
    }
    guard present.isEmpty || placeholder != nil else { return (present, nil) }
    switch addressees.devices(for: path) {
    case .success(let devices):
      let needsWord: Bool = placeholder?.record.wasAsked == false && !addressees.namesDevice(of: path)
      if needsWord, adviceGiven.insert(Self.unaddressed).inserted {
        warn("\"\(path)\" stays in the outbox: \(Self.unaddressed)")
      }
      assign(path, to: devices, after: placeholder, needsWord: needsWord)
      return (rows(of: path), nil)
    case .failure(let nobody):
      let row: TransferRow = placeholder ?? enter(path, for: .nobody)
      // A yes was for the devices of its time.
      row.record.wasAsked = false
      // Once, and not once for each of a thousand files.
      if !addressees.isLookingForDevice(of: path), adviceGiven.insert(nobody.advice).inserted {
        warn("\"\(path)\" waits in the outbox: \(nobody.advice)")
      }
      return ([row], .note(nobody.advice))
    }
  }

  /// For an item that has left the outbox.
  func release(_ path: OutboxPath) {
    for row in rows(of: path) { table.apply(.released(.removed), to: row) }
  }

  /// Gives the records of items that moved with the folder of a renamed device their new paths, which it returns.
  func followRenames(of missing: Set<OutboxPath>, among present: Set<OutboxPath>) -> [OutboxPath: OutboxPath]
  {
    let folders = Set<[UInt8]>(present.lazy.compactMap(\.folder))
    var moves: [OutboxPath: OutboxPath] = [:]
    for old in missing where old.folder.map(folders.contains) == false {
      let moved: [TransferRow] = rows(of: old)
      let found: OutboxPath? = folders.lazy.map { OutboxPath(folder: $0, name: old.name) }.first { new in
        guard present.contains(new), moved.isEmpty || table.rows(of: new).isEmpty,
          let devices = try? addressees.devices(for: new).get()
        else { return false }
        return devices.count == 1 && moved.allSatisfy { $0.record.flow.device == devices[0] }
      }
      guard let new = found else { continue }
      moves[old] = new
      for row in moved { table.enter(row.record.moved(to: new), saving: .durably) }
    }
    return moves
  }

  /// A new `--to` is the user's word on the loose items that still wait.
  func overruleLooseItems() {
    for path in table.items where path.folder == nil && path.queued == nil {
      let chosen: [DeviceID] = (try? addressees.devices(for: path).get()) ?? []
      let present: [TransferRow] = rows(of: path)
      guard present.contains(where: \.record.awaitsAddressee) else { continue }
      let wish: TransferRecord.Wish = present.contains { $0.record.wish == .pause } ? .pause : .go
      for row in present where row.record.isUnconfirmed || !chosen.contains(row.record.flow.device) {
        table.apply(.released(.readdressed), to: row)
      }
      let placeholder: TransferRow = enter(path, for: .nobody)
      if wish == .pause { table.apply(.paused, to: placeholder) }
    }
    table.saveAll()
  }

  private func rows(of path: OutboxPath) -> [TransferRow] {
    table.rows(of: path).filter { !$0.record.isReleased }
  }

  private func assign(
    _ path: OutboxPath, to devices: [DeviceID], after placeholder: TransferRow?, needsWord: Bool
  ) {
    let wish: TransferRecord.Wish? = placeholder?.record.wish
    for device in devices {
      let row: TransferRow = enter(path, for: device)
      if wish == .pause { table.apply(.paused, to: row) }
      if needsWord { table.apply(.withheld(.unconfirmed(Self.unaddressed), version: 0), to: row) }
    }
    if let placeholder { table.apply(.released(.readdressed), to: placeholder) }
  }

  /// Takes an item from a device that is no longer trusted. One with a new key is still owed what it lacks.
  private func dismiss(_ row: TransferRow, of item: OutboxItem) {
    let record: TransferRecord = row.record
    let isCurrent: Bool = item.stage != .ready || record.outcomeVersion == item.history.version?.fingerprint
    if record.outcome == .arrived, isCurrent { return }
    let heir: DeviceID? = addressees.successor(of: record.flow.device)?.id
    guard heir != nil || item.path.queued == nil else { return }
    table.apply(.released(.untrusted), to: row)
    guard heir != nil || rows(of: item.path).isEmpty else { return }
    let next: TransferRow = enter(item.path, for: heir ?? .nobody)
    if record.wish == .pause { table.apply(.paused, to: next) }
    if heir == nil {
      let hold: String =
        "it was for \(table.device(record.flow.device).name), which is no longer trusted; `ferry resume` sends it on"
      table.apply(.withheld(.unconfirmed(hold), version: 0), to: next)
    } else if let hold = record.holdReason {
      table.apply(
        .withheld(record.isUnconfirmed ? .unconfirmed(hold) : .held(hold), version: record.outcomeVersion),
        to: next)
    }
  }

  /// An item of the same name may have left a record whose cancel is not yet heard, which then comes first.
  private func enter(_ path: OutboxPath, for device: DeviceID) -> TransferRow {
    if let row = table.rows(of: path).first(where: { $0.record.flow.device == device }) {
      if row.record.isReleased { table.apply(.adopted, to: row) }
      return table.rows(of: path).first { $0.record.flow.device == device } ?? row
    }
    var record: TransferRecord = table.makeRecord(
      of: path.queued == nil ? path.resourceID(in: outbox) : ResourceID(),
      in: Flow(device: device, direction: .outgoing),
      named: printable(path.name), origin: path.queued.map { .send($0) } ?? .outbox(path))
    record.mayBeKnown = isFirstListing && device != .nobody
    record.mayBeLogged = isFirstListing
    return table.enter(record, saving: path.queued == nil ? .later : .durably)
  }

  /// What `--to` said of a device holds for its `@NAME` folder too.
  private func introduceChosen() {
    guard case .destination(let chosen) = addressees.chosen else { return table.forgetAddresses() }
    table.introduce(addressees.current(chosen.device), at: .some(chosen.address))
  }
}

extension TransferRecord {
  var isUnconfirmed: Bool { if case .unconfirmed = outcome { true } else { false } }
  fileprivate var awaitsAddressee: Bool { outcome == nil || isUnconfirmed }

  /// The same transfer, with all that was decided about it.
  fileprivate func moved(to path: OutboxPath) -> TransferRecord {
    var record = TransferRecord(
      resource: resource, version: version, outcomeVersion: outcomeVersion, id: id, flow: flow,
      origin: .outbox(path), name: name, size: size, bytes: bytes, rank: rank, expiry: expiry,
      outcome: outcome, wish: wish, isUntold: isUntold, wasAsked: wasAsked)
    record.mayBeKnown = mayBeKnown
    record.mayBeLogged = true
    return record
  }
}
