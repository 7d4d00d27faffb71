import FerryHome
import NearbyPlatform
import NearbyResources

/// Gives each outbox item one record for each of its devices.
///
/// `OutboxScheduler` calls this class under the registry's lock. An item's devices are fixed once they are
/// first known, and the item goes to another device only if the user confirms that.
final class Addressing {
  private static let unaddressed: String = "it was dropped before it had a device; `ferry resume` sends it"

  /// Whether the first scan of the outbox is still being processed. An earlier run may have offered the items
  /// of that scan without storing their records.
  var isFirstListing: Bool = true
  private(set) var addressees: Addressees
  private let outbox: LocalPath
  private let table: TransferTable
  /// The advice that was already shown as a warning since the rules last changed.
  private var adviceGiven: Set<String> = []

  init(of outbox: LocalPath, addressees: Addressees, in table: TransferTable) {
    self.outbox = outbox
    self.addressees = addressees
    self.table = table
    registerChosenDevice()
  }

  /// Applies a change to the known devices or to `--to`. Returns whether items may need to be readdressed.
  func change(_ change: (inout Addressees) -> Void) -> Bool {
    let before: [String] = addressees.standings
    change(&addressees)
    registerChosenDevice()
    guard addressees.standings != before else { return false }
    adviceGiven = []
    return true
  }

  /// Releases the item's records for devices that are no longer allowed, and creates records if the item is
  /// not addressed yet. Returns the item's rows, and advice if it has no usable device.
  func address(_ item: OutboxItem, warn: (String) -> Void) -> (rows: [TransferRow], advice: Delay?) {
    let path: OutboxPath = item.path
    for row in rows(of: path)
    where row.record.flow.device != .unassigned && !addressees.allows(row.record.flow.device, for: path) {
      removeUntrusted(row, of: item)
    }
    let present: [TransferRow] = rows(of: path)
    let placeholder: TransferRow? = present.first {
      $0.record.flow.device == .unassigned && $0.record.outcome == nil
    }
    if path.queued != nil {
      let lost: DeviceID? = present.map(\.record.flow.device).first { !addressees.allows($0, for: path) }
      return (present, lost.map { .note(Addressees.advice(onUntrusted: table.device($0))) })
    }
    guard present.isEmpty || placeholder != nil else { return (present, nil) }
    switch addressees.devices(for: path) {
    case .success(let devices):
      let needsConfirmation: Bool = placeholder?.record.wasAsked == false && !addressees.namesDevice(of: path)
      if needsConfirmation, adviceGiven.insert(Self.unaddressed).inserted {
        warn("\"\(path)\" stays in the outbox: \(Self.unaddressed)")
      }
      assign(path, to: devices, after: placeholder, needsConfirmation: needsConfirmation)
      return (rows(of: path), nil)
    case .failure(let noDevice):
      let row: TransferRow = placeholder ?? findOrCreateRow(path, for: .unassigned)
      // An earlier confirmation applied only to the devices that were known at that time.
      row.record.wasAsked = false
      // Each piece of advice is shown once, and not once for each of a thousand files.
      if !addressees.isLookingForDevice(of: path), adviceGiven.insert(noDevice.advice).inserted {
        warn("\"\(path)\" waits in the outbox: \(noDevice.advice)")
      }
      return ([row], .note(noDevice.advice))
    }
  }

  /// Releases the records of an item that has left the outbox, which cancels its unfinished transfers.
  func release(_ path: OutboxPath) {
    for row in rows(of: path) { table.apply(.released(.removed), to: row) }
  }

  /// Finds the `missing` items that moved because their device's folder was renamed, and moves their records
  /// to the new paths. Returns the new path for each old path.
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
      for row in moved { table.insert(row.record.moved(to: new), saving: .durably) }
    }
    return moves
  }

  /// Readdresses the waiting items that lie in no `@NAME` folder, because the user has started the outbox
  /// with a new `--to`. Queued sends keep their device.
  func overruleLooseItems() {
    for path in table.items where path.folder == nil && path.queued == nil {
      let chosen: [DeviceID] = (try? addressees.devices(for: path).get()) ?? []
      let present: [TransferRow] = rows(of: path)
      guard present.contains(where: \.record.awaitsAddressee) else { continue }
      let wish: TransferRecord.Wish = present.contains { $0.record.wish == .pause } ? .pause : .go
      for row in present where row.record.isUnconfirmed || !chosen.contains(row.record.flow.device) {
        table.apply(.released(.readdressed), to: row)
      }
      let placeholder: TransferRow = findOrCreateRow(path, for: .unassigned)
      if wish == .pause { table.apply(.paused, to: placeholder) }
    }
    table.saveAll()
  }

  /// Returns the item's rows, without those that were released.
  private func rows(of path: OutboxPath) -> [TransferRow] {
    table.rows(of: path).filter { !$0.record.isReleased }
  }

  /// Creates the item's record for each of `devices`, and releases the `placeholder` that stood in while it
  /// had no device. The records inherit its pause. With `needsConfirmation`, they are held until the user
  /// resumes them.
  private func assign(
    _ path: OutboxPath, to devices: [DeviceID], after placeholder: TransferRow?, needsConfirmation: Bool
  ) {
    let wish: TransferRecord.Wish? = placeholder?.record.wish
    for device in devices {
      let row: TransferRow = findOrCreateRow(path, for: device)
      if wish == .pause { table.apply(.paused, to: row) }
      if needsConfirmation { table.apply(.withheld(.unconfirmed(Self.unaddressed), version: 0), to: row) }
    }
    if let placeholder { table.apply(.released(.readdressed), to: placeholder) }
  }

  /// Releases an item's record for a device that is no longer trusted, unless the device already has the
  /// item's current version. If the device has a new key, a record for that key replaces the old one.
  /// Otherwise a queued send keeps its record, and an outbox item that is left without a device is held.
  private func removeUntrusted(_ row: TransferRow, of item: OutboxItem) {
    let record: TransferRecord = row.record
    let isCurrent: Bool = item.stage != .ready || record.outcomeVersion == item.history.version?.fingerprint
    if record.outcome == .arrived, isCurrent { return }
    let successor: DeviceID? = addressees.successor(of: record.flow.device)?.id
    guard successor != nil || item.path.queued == nil else { return }
    table.apply(.released(.untrusted), to: row)
    guard successor != nil || rows(of: item.path).isEmpty else { return }
    let next: TransferRow = findOrCreateRow(item.path, for: successor ?? .unassigned)
    if record.wish == .pause { table.apply(.paused, to: next) }
    if successor == nil {
      let hold: String =
        "it was for \(table.device(record.flow.device).name), which is no longer trusted; `ferry resume` sends it on"
      table.apply(.withheld(.unconfirmed(hold), version: 0), to: next)
    } else if let hold = record.holdReason {
      table.apply(
        .withheld(record.isUnconfirmed ? .unconfirmed(hold) : .held(hold), version: record.outcomeVersion),
        to: next)
    }
  }

  /// Returns the item's row for a device, and creates the row if needed. An earlier item of the same name may
  /// have left a record with an unacknowledged cancel. That record is reused, so the cancel is sent first.
  private func findOrCreateRow(_ path: OutboxPath, for device: DeviceID) -> TransferRow {
    if let row = table.rows(of: path).first(where: { $0.record.flow.device == device }) {
      if row.record.isReleased { table.apply(.adopted, to: row) }
      return table.rows(of: path).first { $0.record.flow.device == device } ?? row
    }
    var record: TransferRecord = table.makeRecord(
      of: path.queued == nil ? path.resourceID(in: outbox) : ResourceID(),
      in: Flow(device: device, direction: .outgoing),
      named: printable(path.name), origin: path.queued.map { .send($0) } ?? .outbox(path))
    record.mayBeKnown = isFirstListing && device != .unassigned
    record.mayBeLogged = isFirstListing
    return table.insert(record, saving: path.queued == nil ? .later : .durably)
  }

  /// Gives the `TransferTable` the address of the `--to` device, so that it also applies to items in that
  /// device's `@NAME` folder. If `--to` has not resolved to one device, clears all addresses there.
  private func registerChosenDevice() {
    guard case .destination(let chosen) = addressees.chosen else {
      table.forgetAddresses()
      return
    }
    table.register(addressees.current(chosen.device), at: .some(chosen.address))
  }
}

extension TransferRecord {
  /// Whether the item is held until the user confirms which device it goes to.
  var isUnconfirmed: Bool { if case .unconfirmed = outcome { true } else { false } }
  fileprivate var awaitsAddressee: Bool { outcome == nil || isUnconfirmed }

  /// Returns a copy of the record for a new outbox path, with the same ID and all stored decisions.
  fileprivate func moved(to path: OutboxPath) -> TransferRecord {
    var record = TransferRecord(
      resource: resource, version: version, outcomeVersion: outcomeVersion, id: id, flow: flow,
      origin: .outbox(path), name: name, size: size, bytes: bytes, rank: rank, expiry: expiry,
      outcome: outcome, wish: wish, isCancelUnacknowledged: isCancelUnacknowledged, wasAsked: wasAsked)
    record.mayBeKnown = mayBeKnown
    record.mayBeLogged = true
    return record
  }
}
