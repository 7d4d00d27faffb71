import FerryHome
import NearbyResources

@testable import FerryKit

/// A simulated device's disk: all that outlasts a kill.
final class Machine {
  struct File {
    var version: UInt128
    var bytes: Int64
    var isOpen = false

    var appearance: ItemAppearance { ItemAppearance(stamp: UInt64(version)) }
  }

  /// A line of the history.
  struct Line {
    let id: TransferID
    let version: UInt128
    let name: String
    let outcome: HistoryRecord.Outcome

    var isArrival: Bool { outcome == .delivered || outcome == .received }
  }

  let device: Device
  unowned let world: World
  var known: [Device]
  private(set) var run: Run?
  /// A receiver's connection from the sender, until the sender has seen it end.
  var link: Link?

  private(set) var records: [TransferID: (record: TransferRecord, peer: String)] = [:]
  private(set) var pauses = QueuePauses()
  private(set) var history: [Line] = []

  /// No two files ever have the same version.
  var files: [OutboxPath: File] = [:]
  var sent: [(path: OutboxPath, version: UInt128, devices: [DeviceID])] = []
  var notices: [String] = []
  private var versions: UInt128 = 0

  /// The inbox's journal has one entry for each resource: a part, or the receipt of what was committed last.
  var journal: [ResourceID: (version: UInt128, isCommitted: Bool)] = [:]
  var inbox: [(path: OutboxPath, version: UInt128)] = []

  init(_ device: Device, knowing known: [Device], in world: World) {
    self.device = device
    self.known = known
    self.world = world
  }

  var id: DeviceID { device.id }

  func start() {
    world.note("\(self.device.name) starts")
    run = Run(on: self)
    run?.restore()
  }

  func kill() {
    world.note("\(self.device.name) is killed")
    run?.die()
    run = nil
    for machine in world.receivers { machine.link?.cut(if: self === machine || self === world.sender) }
    if self === world.sender { for machine in world.receivers { machine.link = nil } }
  }

  /// Runs a command in the service, or else as `StoredQueue` does. `done` is called if it lives to answer.
  func command(_ body: (TransferTable) -> Void, done: @escaping () -> Void = {}) {
    if let run {
      run.update(body)
      return run.flush(then: done)
    }
    let command = Run(on: self)
    command.die()
    command.restore()
    command.update(body)
    command.update { $0.close() }
    _ = store(command.table.work)
    done()
  }

  // MARK: Files

  func write(_ paths: [OutboxPath], bytes: Int64, isOpen: Bool) {
    for path in paths {
      versions += 1
      let file = File(version: versions, bytes: bytes, isOpen: isOpen)
      files[path] = file
      world.note("USER writes \(path) v\(file.version) \(isOpen ? "and keeps it open" : "")")
    }
    run?.notice(paths, closes: isOpen ? 0 : 1)
  }

  func delete(_ path: OutboxPath) {
    world.note("USER deletes \(path)")
    files[path] = nil
    run?.notice([path], closes: 0)
  }

  // MARK: The store

  /// As `RecordStore.save`. Returns the tasks that are left to do.
  func store(_ work: Work) -> [Work.Task] {
    for (id, write) in work.writes {
      switch write {
      case .save(let record, let peer):
        records[id] = (record.asStored(at: world.date), peer)
        world.note("  \(self.device.name) stores \(record.summary)")
      case .delete:
        records[id] = nil
        world.note("  \(self.device.name) deletes \(id)")
      }
    }
    pauses = work.pauses ?? pauses
    let earlier = history
    for entry in work.entries {
      let line = Line(
        id: entry.id, version: entry.version, name: entry.status.name, outcome: entry.ending.outcome)
      world.onLog(line, self)
      if entry.mayRepeat,
        earlier.contains(where: { $0.isArrival && $0.id == line.id && $0.version == line.version })
      {
        continue
      }
      history.append(line)
      world.note("  \(self.device.name) logs \(line.id) v\(line.version) \(line.outcome)")
    }
    for id in work.retractions {
      guard let index = history.lastIndex(where: { $0.id == id && $0.outcome == .cancelled }) else {
        continue
      }
      history.remove(at: index)
    }
    return work.tasks
  }
}

extension TransferRecord {
  /// What `RecordStore` gives back for this record. `RecordStoreTests` holds the two together.
  func asStored(at date: Int64) -> TransferRecord {
    var stored = TransferRecord(
      resource: resource, id: id, flow: flow, origin: origin, name: name, rank: rank)
    stored.version = version
    stored.outcomeVersion = outcomeVersion
    stored.size = size
    stored.bytes = bytes
    stored.expiry = isOutgoing || outcome != nil ? expiry : date
    stored.outcome = outcome
    stored.wish = wish
    stored.isCancelUnacknowledged = isCancelUnacknowledged
    stored.wasAsked = wasAsked
    stored.isPausedByPeer = isPausedByPeer && !isOutgoing
    return stored
  }

  var summary: String {
    let ending = outcome.map { " \($0) for v\(outcomeVersion)" } ?? ""
    let flags =
      (isCancelUnacknowledged ? " untold" : "") + (isReleased ? " released" : "")
      + (isPausedByPeer ? " peer-paused" : "")
    return "\(id) \"\(name)\" v\(version) \(wish) \(stage)\(ending)\(flags)"
      .replacing("FerryKit.TransferRecord.Cause", with: "")
  }
}
