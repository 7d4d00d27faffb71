import FerryHome
import FerryTestSupport
import NearbyResources

@testable import FerryKit

/// What two users and bad luck do to two devices, drawn from a seed, and what must hold all the same.
final class Scenario {
  /// What one user has decided, kept apart from the records so that it can judge them.
  private struct Decisions {
    /// A pause binds once its command has answered, and stops binding as soon as a resume is typed.
    enum Pause { case asked, binding, lifted }

    var queue = Pause.lifted
    /// By path at the sender, and by ID at the receiver.
    var items: [String: Pause] = [:]
    var cancels: [(path: OutboxPath?, id: TransferID, version: UInt128)] = []
    var isWaiting = false

    func isPaused(_ item: String) -> Bool { items[item] ?? queue == .binding }
  }

  let world = World()
  private let paths = ["a", "b", "c"].map(World.path)
  private var users = [Decisions(), Decisions()]
  /// What may rightly be held in the end.
  private var cancelledPaths: Set<OutboxPath> = []
  private var cancelledVersions: Set<UInt128> = []
  private var resumedPaths: Set<OutboxPath> = []
  /// The receiver's pause of an item ends when that version has arrived.
  private var pausedVersions: [TransferID: UInt128] = [:]
  /// The sender was killed before it wrote these down. If their files go too, only expiry removes their parts.
  private var unwritten: Set<TransferID> = []

  init(seed: UInt64) {
    world.random = SeededGenerator(seed: seed)
    world.isShuffled = true
    world.onMove = { [unowned self] item, _ in checkMove(of: item) }
    world.onLog = { [unowned self] line, machine in
      let side = machine === sender ? 0 : 1
      endPause(of: side == 0 ? line.name : line.id.description, side: side)
    }
  }

  private var sender: Machine { world.sender }
  private var receiver: Machine { world.machines[1] }

  func play() {
    // Some seeds are frantic and some calm, and each leaves out some kinds of event, so that the others go deeper.
    let pace = [3, 8, 20][draw(3)]
    let kinds = (0..<20).filter { $0 == 0 || draw(4) > 0 }
    for _ in 0..<(10 + draw(50)) where world.faults.isEmpty {
      happen(kinds[draw(kinds.count)])
      for _ in 0..<draw(pace * 2) {
        if !world.step() || draw(12) == 0 { world.leap(.milliseconds(60)) }
      }
    }
    for phase in [calmDown, checkHolds, releaseHolds, checkArrivals, checkHistories, checkLeftovers]
    where world.faults.isEmpty {
      phase()
    }
  }

  private func draw(_ count: Int) -> Int { Int.random(in: 0..<count, using: &world.random) }

  // MARK: What happens

  private func happen(_ kind: Int) {
    let path = paths[draw(paths.count)]
    let side = draw(2)
    switch kind {
    case 0..<4: sender.write([path], bytes: draw(2) == 0 ? 10 : 5 << 20, isOpen: draw(10) == 0)
    case 4: delete(path)
    case 5, 6: steer(.pause, side: side)
    case 7, 8: steer(.resume, side: side)
    case 9: steer(draw(2) == 0 ? .retry : .resume, side: 0)
    case 10..<13: steer(.cancel, side: side)
    case 13: steer(.first, side: 0)
    case 14, 15: receiver.link?.cut()
    case 16: world.absent = draw(3) == 0 ? [receiver.id] : []
    case 17, 18: kill(side)
    default: world.leap(.seconds([1, 6, 6, 700][draw(4)]))
    }
    for machine in world.machines where machine.run == nil && draw(2) == 0 { machine.start() }
    sender.run?.dial(receiver)
  }

  private func delete(_ path: OutboxPath) {
    sender.delete(path)
    endPause(of: path.description, side: 0)
  }

  private func endPause(of item: String, side: Int) {
    if users[side].items[item] != .lifted { users[side].items[item] = nil }
  }

  private func kill(_ side: Int) {
    world.machines[side].kill()
    users[side].isWaiting = false
    if users[side].queue == .asked { users[side].queue = .lifted }
    users[side].items = users[side].items.mapValues { $0 == .asked ? .lifted : $0 }
    guard side == 0 else { return }
    let offered = world.offers.flatMap(\.items).map(\.record.id)
    unwritten.formUnion(offered.filter { sender.records[$0] == nil })
  }

  private func steer(_ action: SteeringAction, side: Int, _ given: QueueSelection? = nil) {
    guard !exchange(&users[side].isWaiting, with: true) else { return }
    var cancels: [(path: OutboxPath?, id: TransferID, version: UInt128)] = []
    world.machines[side].command { table in
      let selection = given ?? select(for: action, in: table, side: side)
      let records = table.steer(action, selection)
      let scope = selection.isByName ? "by ID" : "the queue"
      world.note("USER \(side == 0 ? "ada" : "bob"): \(action) \(scope) \(records.map(\.summary))")
      if !selection.isByName, action == .pause || action == .resume {
        users[side].queue = action == .pause ? .asked : .lifted
        users[side].items = [:]
      }
      for record in records {
        let item = record.item?.description ?? record.id.description
        // A change that falls within one inspection counts as coming after the command.
        let isClear = record.item.map {
          sender.files[$0] != nil && sender.run?.inspected.contains($0) != true
        }
        switch action {
        case .pause where selection.isByName && isClear != false:
          users[side].items[item] = .asked
          if side == 1 { pausedVersions[record.id] = record.version }
        case .resume, .retry:
          if selection.isByName || action == .retry { users[side].items[item] = .lifted }
          guard record.isHeld, let path = record.item else { continue }
          users[0].cancels.removeAll { $0.path == path }
          resumedPaths.insert(path)
        case .cancel:
          endPause(of: item, side: side)
          // The sender means the file as it is now, and the receiver what was offered.
          let version = record.item.map { sender.files[$0]?.version ?? 0 } ?? record.version
          if isClear != false { cancels.append((record.item, record.id, version)) }
          if let path = record.item { cancelledPaths.insert(path) } else { cancelledVersions.insert(version) }
        default: break
        }
      }
    } done: { [self] in
      users[side].isWaiting = false
      users[side].cancels += cancels
      if users[side].queue == .asked { users[side].queue = .binding }
      users[side].items = users[side].items.mapValues { $0 == .asked ? .binding : $0 }
    }
  }

  private func select(for action: SteeringAction, in table: TransferTable, side: Int) -> QueueSelection {
    let records = table.rows.values.map(\.record).filter { $0.accepts(action, isNamed: true) }
    switch draw(6) {
    case 0: return .all
    case 1: return .device(world.machines[1 - side].id)
    default:
      let chosen = records.sorted { $0.rank < $1.rank }.randomElement(using: &world.random)
      return .names(chosen.map { [$0.id.description] } ?? [])
    }
  }

  /// Brings both devices back and lifts every pause, but no cancel.
  private func calmDown() {
    world.note("ALL CALMS DOWN")
    world.absent = []
    for machine in world.machines where machine.run == nil { machine.start() }
    sender.write(paths.filter { sender.files[$0]?.isOpen == true }, bytes: 10, isOpen: false)
    world.wait(.seconds(20))
    for (side, machine) in world.machines.enumerated() {
      let paused =
        machine.run?.table.rows.values.map(\.record).filter { $0.wish == .pause && $0.isOpen } ?? []
      steer(
        .resume, side: side, machine.pauses == QueuePauses() ? .names(paused.map(\.id.description)) : .all)
      world.settle()
    }
    world.wait(.seconds(40))
  }

  /// Each of the three ways out of a hold must work.
  private func releaseHolds() {
    for path in paths where sender.files[path] != nil {
      switch draw(3) {
      case 0: delete(path)
      case 1: sender.write([path], bytes: 10, isOpen: false)
      default: steer(.resume, side: 0, .names(rows(of: path).map(\.id.description)))
      }
      world.settle()
    }
    world.wait(.seconds(40))
  }

  private func rows(of path: OutboxPath) -> [TransferRecord] {
    sender.run?.table.rows(of: path).map(\.record) ?? []
  }

  // MARK: What must hold

  private func checkMove(of item: Offer.Item) {
    if receiver.inbox.contains(where: { $0.version == pausedVersions[item.record.id] }) {
      endPause(of: item.record.id.description, side: 1)
    }
    world.check(!users[0].isPaused(item.path.description), "it moved while the sender had paused it")
    world.check(!users[1].isPaused(item.record.id.description), "it moved while the receiver had paused it")
    world.check(!users[0].cancels.contains { $0.version == item.version }, "the sender's cancel was undone")
    let isRefused = users[1].cancels.contains {
      $0.version == item.version && ($0.id == item.record.id || !resumedPaths.contains(item.path))
    }
    world.check(!isRefused, "the receiver's cancel was undone")
  }

  private func checkHolds() {
    for (path, file) in sender.files {
      let records = rows(of: path)
      world.check(records.map(\.isHeld) == [true], "a file is stranded: \(records.map(\.summary))")
      world.check(
        cancelledPaths.contains(path) || cancelledVersions.contains(file.version),
        "a file is held that nobody cancelled: \(path)")
      world.check(
        !receiver.inbox.contains { $0.version == file.version }, "a file is held that has arrived: \(path)")
    }
  }

  private func checkArrivals() {
    world.check(sender.files.isEmpty, "a hold outlasted its release: \(paths.flatMap(rows).map(\.summary))")
    let arrived = receiver.inbox.map(\.version)
    world.check(Set(arrived).count == arrived.count, "a file arrived twice: \(arrived)")
    world.check(
      sender.sent.allSatisfy { arrived.contains($0.version) }, "a file was retired that never arrived")
  }

  /// A version that was replaced or deleted before its receipt came may lack a line, but never has a wrong one.
  private func checkHistories() {
    let arrived = Set(receiver.inbox.map(\.version))
    for machine in world.machines {
      let name = machine.device.name
      let logged = machine.history.filter(\.isArrival).map(\.version)
      world.check(Set(logged).count == logged.count, "\(name) logged an arrival twice: \(logged)")
      world.check(arrived.isSuperset(of: logged), "\(name) logged what never arrived: \(logged)")
      world.check(
        sender.sent.allSatisfy { logged.contains($0.version) }, "\(name) did not log an arrival: \(logged)")
      world.check(
        machine.history.allSatisfy { $0.isArrival || $0.outcome == .cancelled }, "\(name) logged a failure")
    }
    for line in sender.history {
      let others = receiver.history.filter { $0.id == line.id && $0.version == line.version }
      world.check(
        others.allSatisfy { $0.isArrival == line.isArrival },
        "the histories differ: \(line.id) v\(line.version)")
    }
  }

  private func checkLeftovers() {
    let flow = Flow(device: sender.id, direction: .incoming)
    guard let table = receiver.run?.table else { return }
    for (resource, entry) in receiver.journal where !entry.isCommitted {
      let id = table.id(of: resource, in: flow)
      world.check(unwritten.contains(id), "a part is left: \(id)")
    }
    for record in table.rows.values.map(\.record) where record.outcome == nil {
      world.check(unwritten.contains(record.id), "the receiver still waits: \(record.summary)")
    }
    checkEmpty(sender)
    // The receiver keeps cancels for a time, to refuse what may come again.
    for _ in 0..<3 {
      world.leap(.seconds(400 * 86400))
      world.wait(.seconds(10))
    }
    checkEmpty(receiver)
  }

  private func checkEmpty(_ machine: Machine) {
    guard let run = machine.run else { return }
    let left = run.table.rows.values.map(\.record) + machine.records.values.map(\.record)
    world.check(left.isEmpty, "\(machine.device.name) keeps a record: \(left.map(\.summary))")
    world.check(
      run.deadline == nil && run.table.drops.isEmpty, "\(machine.device.name) keeps a timer or a drop")
    world.check(!run.demands.values.contains(where: \.needsConnection), "a courier is still needed")
  }
}
