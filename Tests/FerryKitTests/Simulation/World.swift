import FerryHome
import FerryTestSupport
import NearbyResources

@testable import FerryKit

/// One device with an outbox and others with an inbox, under a clock that is moved by hand.
///
/// The tables and the scheduler are the real ones. All that the product does in a task or on a thread is a step
/// here, and any step that waits may be the next.
final class World {
  static let bob = device("bob")
  static let carol = device("carol")
  private static let start = ContinuousClock.now

  var random = SeededGenerator(seed: 0)
  /// Whether steps are taken in random order, and only when a test says so.
  var isShuffled = false
  /// Whether receivers take each item as soon as it is offered. If not, a test calls `answer`.
  var answersAtOnce = true
  /// Whether the outbox's disk works at once. If not, a test calls `work`.
  var worksAtOnce = true
  var absent: Set<DeviceID> = [] {
    didSet { for machine in machines { machine.link?.cut(if: absent.contains(machine.id)) } }
  }
  var offers: [Offer] = []
  /// Called whenever bytes of an item cross a link.
  var onMove: (Offer.Item, Machine) -> Void = { _, _ in }
  var onLog: (Machine.Line, Machine) -> Void = { _, _ in }
  private(set) var machines: [Machine] = []
  private(set) var elapsed = Duration.zero
  private(set) var faults: [String] = []
  private var steps: ArraySlice<(run: Run, body: () -> Void)> = []
  /// Worded only after a fault, since that takes longer than all else.
  private var notes: [() -> String] = []

  init(_ receivers: [Device] = [bob]) {
    let ada = Self.device("ada")
    machines = [Machine(ada, knowing: receivers, in: self)]
    machines += receivers.map { Machine($0, knowing: [ada], in: self) }
    for machine in machines { machine.start() }
  }

  static func device(_ name: String, as label: String? = nil) -> Device {
    Device(id: DeviceID(kind: .native, text: name), name: label ?? name, standing: .trusted)
  }

  static func path(_ text: String) -> OutboxPath { OutboxPath(relative: Array(text.utf8)) }

  var sender: Machine { machines[0] }
  var receivers: ArraySlice<Machine> { machines.dropFirst() }
  var now: ContinuousClock.Instant { Self.start + elapsed }
  var date: Int64 { 1_800_000_000 + elapsed.components.seconds }
  var trace: String { notes.map { $0() }.joined(separator: "\n") }

  subscript(device: Device) -> Machine { machines.first { $0.id == device.id }! }

  func note(_ text: @autoclosure @escaping () -> String) { if isShuffled { notes.append(text) } }

  func check(_ holds: Bool, _ fault: @autoclosure () -> String) {
    guard !holds else { return }
    let text = fault()
    faults.append(text)
    note("FAULT: \(text)")
  }

  /// Lets go of the steps and runs, which refer to each other.
  func end() {
    for machine in machines { machine.kill() }
    steps = []
    notes = []
    offers = []
    onMove = { _, _ in }
    onLog = { _, _ in }
  }

  // MARK: Steps and time

  func later(in run: Run, _ body: @escaping () -> Void) { steps.append((run, body)) }

  @discardableResult
  func step() -> Bool {
    guard !steps.isEmpty else { return false }
    // A step may be passed over many times, as a slow disk or thread would be.
    if isShuffled { steps.swapAt(steps.startIndex, steps.indices.randomElement(using: &random)!) }
    let (run, body) = steps.removeFirst()
    if run.isAlive { body() }
    return true
  }

  /// Takes steps until none is left.
  func settle() {
    for receiver in receivers { sender.run?.dial(receiver) }
    for _ in 0..<(isShuffled ? 20_000 : 1_000_000) { guard step() else { return } }
    check(false, "the devices never come to rest")
    steps = []
  }

  /// Moves the clock at one stroke, whatever is under way.
  func leap(_ time: Duration) {
    elapsed += time
    for run in machines.compactMap(\.run) where run.deadline.map({ $0 <= now }) == true {
      run.handle(.timerFired)
    }
  }

  /// Moves the clock from timer to timer, and lets all come to rest at each.
  func wait(_ time: Duration) {
    let end = elapsed + time
    settle()
    while let next = machines.compactMap({ $0.run?.deadline }).min(), next - Self.start <= end, faults.isEmpty
    {
      leap(max(next - now, .zero))
      settle()
    }
    elapsed = end
  }
}

/// Steps that keep their order, as messages on one channel do.
final class Lane {
  private var bodies: [() -> Void] = []

  func add(in run: Run, _ body: @escaping () -> Void) {
    bodies.append(body)
    run.later { self.bodies.removeFirst()() }
  }
}
