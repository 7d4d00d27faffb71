import FerryHome
import FerryTestSupport
import Testing

@testable import FerryKit

/// A scheduler in a world of its own: a folder that is a dictionary, devices that are sets, and a clock moved by hand.
struct OutboxSimulation {
  struct File {
    var version: UInt64
    var bytes: Int64
    var isOpen = false
  }

  struct Offer {
    let queue: QueueKey
    let time: Duration
    let names: [String]
    var unanswered: [ItemJob]
  }

  static func device(_ name: String, as label: String? = nil) -> Device {
    Device(id: DeviceID(kind: .native, text: name), name: label ?? name, standing: .trusted)
  }

  static let bob = device("bob")
  static let carol = device("carol")

  private static let start = ContinuousClock.now

  var scheduler: OutboxScheduler
  private(set) var elapsed = Duration.zero
  var files: [OutboxPath: File] = [:]
  var absent: Set<DeviceID> = []
  /// Whether receivers take each offer as soon as it is made. If not, a test calls `answer`.
  var answersAtOnce = true
  /// Whether the disk works at once. If not, a test calls `work`.
  var worksAtOnce = true
  private(set) var offers: [Offer] = []
  private(set) var diskWork: [OutboxAction] = []
  private(set) var received: [DeviceID: [OutboxPath: [UInt64]]] = [:]
  private(set) var sent: [(path: OutboxPath, version: UInt64, devices: [DeviceID])] = []
  private(set) var withdrawals: [(name: String, cancellation: String?)] = []
  private(set) var records: [OutboxPath: ItemRecord] = [:]
  private(set) var abandoned: [String] = []
  private(set) var notices: [String] = []
  private var pauses = QueuePauses()
  private var dials: Set<QueueKey> = []
  private var versions: UInt64 = 0

  init(_ devices: [Device] = [bob]) {
    scheduler = OutboxScheduler(rules: OutboxRules(), addressees: Addressees(known: devices), at: Self.start)
  }

  static func path(_ text: String) -> OutboxPath {
    let parts = text.split(separator: "/").map { Array($0.utf8) }
    return OutboxPath(folder: parts.count > 1 ? parts[0] : nil, name: parts.last!)
  }

  var sentNames: [String] { sent.map(\.path.description).sorted() }
  var listing: QueueListing { QueueListing(items: scheduler.items, queues: scheduler.queues) }
  var held: [String] { listing.rows(limit: .max).items.filter { $0.state == .held }.map(\.name).sorted() }

  // MARK: What users do

  mutating func write(_ names: [String], bytes: Int64 = 10, isOpen: Bool = false) {
    handle(
      .noticed(
        names.map { name in
          versions += 1
          files[Self.path(name)] = File(version: versions, bytes: bytes, isOpen: isOpen)
          return ItemNotice(
            path: Self.path(name), appearance: ItemAppearance(stamp: versions), closes: isOpen ? 0 : 1)
        }))
  }

  mutating func delete(_ name: String) {
    files[Self.path(name)] = nil
    handle(.noticed([ItemNotice(path: Self.path(name), appearance: nil, closes: 0)]))
  }

  mutating func steer(_ command: QueueCommand, _ selection: QueueSelection) {
    handle(.steered(command, listing.target(of: selection)))
  }

  /// As after a kill: only what was saved is known.
  mutating func restart(with devices: [Device]) {
    scheduler = OutboxScheduler(
      rules: OutboxRules(), addressees: Addressees(known: devices), records: records, pauses: pauses,
      at: Self.start + elapsed)
    (offers, diskWork, dials) = ([], [], [])
    let notices = files.sorted { $0.value.version < $1.value.version }.map {
      ItemNotice(path: $0.key, appearance: ItemAppearance(stamp: $0.value.version))
    }
    handle(.listed(notices, unread: []))
  }

  // MARK: What the world does

  mutating func wait(_ time: Duration) {
    let end = elapsed + time
    handle(.timerFired)
    while let deadline = scheduler.deadline, deadline - Self.start <= end {
      elapsed = max(elapsed, deadline - Self.start)
      handle(.timerFired)
    }
    elapsed = end
  }

  /// Ends the first `count` items of an offer.
  mutating func answer(_ number: Int, count: Int = .max, with result: SendResult = .delivered) {
    let (jobs, queue) = (offers[number].unanswered.prefix(count), offers[number].queue)
    guard !jobs.isEmpty else { return }
    offers[number].unanswered.removeFirst(jobs.count)
    let isLast = offers[number].unanswered.isEmpty
    let results = jobs.map { job -> (key: ItemKey, result: SendResult) in
      guard case .delivered = result else { return (job.key, result) }
      guard let version = unchangedVersion(of: job) else { return (job.key, .changed) }
      received[queue.device, default: [:]][job.path, default: []].append(version)
      return (job.key, .delivered)
    }
    handle(.sent(results, to: queue))
    if isLast { handle(.offerEnded(queue, items: offers[number].names.count)) }
  }

  mutating func work(_ number: Int) {
    switch diskWork.remove(at: number) {
    case .inspect(let jobs, let areFolders):
      handle(
        .inspected(jobs.map { ($0.key, InspectionFinding(verdict: verdict(on: $0))) }, areFolders: areFolders)
      )
    case .retire(let jobs, let areLarge):
      let results = jobs.map { job -> (key: ItemKey, result: Retirement) in
        guard let version = unchangedVersion(of: job) else { return (job.key, .changed) }
        files[job.path] = nil
        sent.append((job.path, version, job.devices))
        return (job.key, .moved)
      }
      handle(.retired(results, areLarge: areLarge))
    default: Issue.record("that is no work for the disk")
    }
  }

  mutating func handle(_ event: OutboxEvent) {
    for action in scheduler.handle(event, at: Self.start + elapsed) {
      switch action {
      case .inspect, .retire: diskWork.append(action)
      case .connect(let queue, _): dials.insert(queue)
      case .stopConnecting(let queue): dials.remove(queue)
      case .send(let jobs, let queue, _):
        #expect(!scheduler.queues.pauses.applies(to: queue.device), "nothing leaves a paused queue")
        offers.append(
          Offer(queue: queue, time: elapsed, names: jobs.map(\.path.description), unanswered: jobs))
      case .withdraw(let path, _, let cancellation): withdrawals.append((path.description, cancellation))
      case .save(let changes, let pauses, _):
        for (path, record) in changes { records[path] = record }
        self.pauses = pauses
      case .abandon(let path, let destination, _, _): abandoned.append("\(path) to \(destination.label)")
      case .report(.notice(let text)): notices.append(text)
      case .setPaused, .report: break
      }
    }
    while worksAtOnce, !diskWork.isEmpty { work(0) }
    while let queue = dials.filter({ !absent.contains($0.device) }).min(by: {
      $0.device.text < $1.device.text
    }) {
      dials.remove(queue)
      handle(.reached(queue))
    }
    while answersAtOnce, let number = offers.firstIndex(where: { !$0.unanswered.isEmpty }) { answer(number) }
  }

  private func unchangedVersion(of job: ItemJob) -> UInt64? {
    files[job.path].flatMap { UInt128($0.version) == job.history.version?.fingerprint ? $0.version : nil }
  }

  private func verdict(on job: ItemJob) -> InspectionFinding.Verdict {
    guard let file = files[job.path] else { return .gone }
    if file.isOpen { return .notYet(UInt128(file.version), wait: .seconds(1), reason: "open") }
    return .ready(UInt128(file.version), ItemSize(bytes: file.bytes), holders: [])
  }
}
