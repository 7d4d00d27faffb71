import FerryHome
import NearbyPlatform
import NearbyResources

@testable import FerryKit

/// A simulated service from its start to its kill. It stands in for `TransferRegistry`, `Outbox` and `InboxService`.
final class Run {
  unowned let machine: Machine
  let table: TransferTable
  let scheduler: OutboxScheduler
  private(set) var isAlive = true
  var attempts: [Int: Offer.End] = [:]
  var conversations: [Link] = []
  /// The items that the inbox is working on.
  var claims: [ResourceID: Offer.Item] = [:]
  var demands: [DeviceID: DeviceQueue.Demand] = [:]
  /// What waits while the world does not work at once.
  private(set) var diskWork: [OutboxAction] = []
  private(set) var halts: [(name: String, halt: AttemptCommand)] = []
  /// The files that were inspected, and whose findings the scheduler has yet to get.
  private(set) var inspected: [OutboxPath] = []
  private var isWorking = false
  private var flushes: [() -> Void] = []

  init(on machine: Machine) {
    self.machine = machine
    table = TransferTable(of: machine.id, at: machine.world.now, date: machine.world.date)
    scheduler = OutboxScheduler(
      of: "/Outbox", rules: OutboxRules(), addressees: Addressees(known: machine.known, to: nil), kept: [:],
      in: table)
  }

  var world: World { machine.world }
  var deadline: ContinuousClock.Instant? {
    [table.deadline, scheduler.items.nextTimer].compactMap { $0 }.min()
  }

  func later(_ body: @escaping () -> Void) { if isAlive { world.later(in: self, body) } }

  func restore() {
    update { table in
      table.adopt(machine.known)
      table.restore(machine.records.values.sorted { $0.record.rank < $1.record.rank }, pauses: machine.pauses)
    }
    let files = machine.files.sorted { $0.value.version < $1.value.version }
    handle(.listed(files.map { ItemNotice(path: $0.key, appearance: $0.value.appearance) }, unread: []))
  }

  func die() {
    isAlive = false
    attempts = [:]
    conversations = []
    claims = [:]
    flushes = []
  }

  // MARK: The registry

  func update(_ body: (TransferTable) -> Void) {
    table.now = world.now
    table.date = world.date
    body(table)
    table.tick()
    wakeWorker()
  }

  func flush(then body: @escaping () -> Void) {
    flushes.append(body)
    wakeWorker()
  }

  /// A batch is taken, stored and acted on in three steps, and a kill may come between any two.
  private func wakeWorker() {
    guard !isWorking, !table.work.isEmpty || !flushes.isEmpty else { return }
    isWorking = true
    later { [self] in
      let work = exchange(&table.work, with: Work())
      let waiting = exchange(&flushes, with: [])
      later { [self] in
        let tasks = machine.store(work)
        later { [self] in
          perform(tasks)
          waiting.forEach(later)
          isWorking = false
          wakeWorker()
        }
      }
    }
  }

  private func perform(_ tasks: [Work.Task]) {
    var handbacks: [(record: TransferRecord, update: OwnerUpdate)] = []
    for task in tasks {
      switch task {
      case .steer(let resource, let halt, let number):
        guard let end = attempts[number] else { continue }
        halts.append((end.items[resource]?.path.description ?? "", halt))
        end.halt(resource, halt)
      case .sendNote(let note, let flow):
        for link in conversations where link.flow(of: self) == flow { link.say(note, from: self) }
      case .discard(let record):
        later { self.discard(record) }
      case .updateOwner(let record, let update):
        if record.item != nil { handbacks.append((record, update)) }
      case .dispatch(let key, let demand):
        demands[key.device] = demand
        world.receivers.filter { $0.id == key.device }.forEach(dial)
      case .report, .log, .notify:
        break
      }
    }
    if !handbacks.isEmpty { handle(.transfersUpdated(handbacks)) }
  }

  /// As `Courier`: connects if the queue needs it, and makes the offers that may leave.
  func dial(_ receiver: Machine) {
    later { [self] in
      guard let demand = demands[receiver.id], demand.needsConnection else { return }
      if let link = receiver.link {
        guard demand.hasOffers else { return }
        demands[receiver.id]?.hasOffers = false
        return link.makeOffers()
      }
      guard let far = receiver.run, !world.absent.contains(receiver.id) else { return }
      receiver.link = Link(from: self, to: far)
      receiver.link?.makeOffers()
    }
  }

  /// As `Inbox.discardPartials`.
  private func discard(_ record: TransferRecord) {
    if let holder = claims[record.resource] {
      if record.version == 0 || record.version == holder.version { holder.eviction = .cancelled }
      return later { self.discard(record) }
    }
    let entry = machine.journal[record.resource]
    let isTooLate = entry?.isCommitted == true && entry?.version == record.version
    if entry?.isCommitted == false { machine.journal[record.resource] = nil }
    later { [self] in
      world.note(
        "  the inbox \(isTooLate ? "has committed" : "has discarded") \(record.id) v\(record.version)")
      update { $0.apply(.discarded(record.version, isTooLate: isTooLate), to: record.id) }
    }
  }

  // MARK: The outbox

  /// The watcher looks at a file some time after the hint.
  func notice(_ paths: [OutboxPath], closes: Int) {
    later { [self] in
      world.note("  the watcher looks at \(paths)")
      handle(
        .noticed(
          paths.map { ItemNotice(path: $0, appearance: machine.files[$0]?.appearance, closes: closes) }))
    }
  }

  func handle(_ event: OutboxEvent) {
    update { _ in scheduler.handle(event) }
    for action in exchange(&scheduler.actions, with: []) {
      switch action {
      case .report(.notice(let text)): machine.notices.append(text)
      case .inspect, .archive: if world.worksAtOnce { work(action) } else { diskWork.append(action) }
      default: break
      }
    }
  }

  func workOnce() { work(diskWork.removeFirst()) }

  private func work(_ action: OutboxAction) {
    switch action {
    case .inspect(let jobs, let areFolders):
      later { [self] in
        let findings = jobs.map { ($0.key, InspectionFinding(verdict: verdict(on: $0))) }
        inspected = jobs.map(\.path)
        later { [self] in
          inspected = []
          world.note("  inspected \(jobs.map(\.path))")
          handle(.inspected(findings, areFolders: areFolders))
        }
      }
    case .archive(let jobs, let areLarge):
      flush { [self] in
        let results = jobs.map { ($0.key, retire($0)) }
        later { self.handle(.archived(results, areLarge: areLarge)) }
        notice(jobs.map(\.path), closes: 0)
      }
    default: break
    }
  }

  private func verdict(on job: ItemJob) -> InspectionFinding.Verdict {
    guard let file = machine.files[job.path] else { return .gone }
    if file.isOpen { return .notYet(file.version, wait: .seconds(1), reason: "open") }
    return .ready(file.version, ItemSize(bytes: file.bytes), holders: [])
  }

  private func retire(_ job: ItemJob) -> ArchiveResult {
    guard let file = machine.files[job.path], file.version == job.history.version?.fingerprint else {
      return .changed
    }
    world.note("  \(job.path) v\(file.version) moves to Sent")
    machine.files[job.path] = nil
    machine.sent.append((job.path, file.version, job.devices))
    return .moved
  }
}
