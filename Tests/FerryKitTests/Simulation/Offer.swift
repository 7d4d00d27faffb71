import FerryHome
import Nearby
import NearbyResources

@testable import FerryKit

/// A simulated offer. It stands in for `Courier.send`, `NativeReceiver` and the engine between them.
final class Offer {
  final class Item {
    enum Phase { case offered, begun, half, whole, committed, over }

    let record: TransferRecord
    var phase = Phase.offered
    /// Why the inbox wants it to give up its claim.
    var eviction: NearbyError?

    init(_ record: TransferRecord) { self.record = record }

    var resource: ResourceID { record.resource }
    var version: UInt128 { record.version }
    var path: OutboxPath { record.item! }
  }

  /// One side's `Attempt`.
  final class End {
    let run: Run
    let number: Int
    let items: [ResourceID: Item]
    private(set) var withdrawals: [ResourceID: NearbyError] = [:]
    private(set) var open: Set<ResourceID>
    private let order: [Item]
    private var onFinish: (() -> Void)?

    init(_ number: Int, at items: [Item], in run: Run, onFinish: (() -> Void)? = nil) {
      self.run = run
      self.number = number
      self.items = Dictionary(uniqueKeysWithValues: items.map { ($0.resource, $0) })
      self.onFinish = onFinish
      order = items
      open = Set(self.items.keys)
      run.attempts[number] = self
    }

    func halt(_ resource: ResourceID, _ halt: AttemptCommand) {
      if halt != .resume { withdrawals[resource] = halt == .cancel ? .cancelled : .putOff }
    }

    func report(_ change: TransferChange, of item: Item) {
      guard open.contains(item.resource) else { return }
      run.update { $0.apply(change, to: item.record.id, from: number) }
    }

    func stop(_ stopped: [Item], after error: NearbyError) {
      run.update { table in
        for item in stopped where open.remove(item.resource) != nil {
          // A withdrawal gives the reason, but only the engine can say that a cancel has taken effect.
          let reason = withdrawals[item.resource].flatMap { $0.code == .cancelled ? nil : $0 } ?? error
          run.world.note("  \(self.run.machine.device.name) stops \(item.record.id): \(reason.message)")
          table.apply(.stopped(reason), to: item.record.id, from: number)
        }
      }
      finishIfDone()
    }

    func end(_ item: Item, _ ending: TransferEnding) {
      run.world.note("  \(self.run.machine.device.name) ends \(item.record.id) v\(item.version)")
      report(.ended(ending), of: item)
      open.remove(item.resource)
      finishIfDone()
    }

    func finish(after error: NearbyError) { stop(order, after: error) }

    private func finishIfDone() {
      guard open.isEmpty, run.attempts.removeValue(forKey: number) != nil else { return }
      if let onFinish = onFinish.take() { run.flush(then: onFinish) }
    }
  }

  let link: Link
  let time: Duration
  let items: [Item]
  let outgoing: End
  private var incoming: End?
  /// What waits while the world does not answer at once.
  private var unanswered: ArraySlice<Item> = []

  init(_ number: Int, of records: [TransferRecord], on link: Link) {
    self.link = link
    time = link.sender.world.elapsed
    items = records.map(Item.init)
    outgoing = End(number, at: items, in: link.sender) {
      link.sender.update { $0.endOffer(of: records.count, from: link.key) }
    }
    link.sender.flush(then: leave)
  }

  var names: [String] { items.map(\.path.description) }
  private var world: World { link.sender.world }
  private var receiver: Run { link.receiver }

  /// Lets the next `count` items arrive, or ends them with `error`.
  func answer(count: Int, with error: NearbyError?) {
    let chosen = Array(unanswered.prefix(count))
    unanswered = unanswered.dropFirst(count)
    if let error { fail(chosen, error) } else { chosen.forEach(advanceLater) }
  }

  private func leave() {
    for item in items {
      let isReady = link.sender.scheduler.job(for: item.record) != nil && isCurrent(item)
      guard let error = outgoing.withdrawals[item.resource] ?? (isReady ? nil : .changed) else { continue }
      outgoing.stop([item], after: error)
    }
    let offered = items.filter { outgoing.open.contains($0.resource) }
    guard !offered.isEmpty else { return }
    world.note("  offers \(offered.map { "\($0.record.id) v\($0.version)" })")
    link.offerLane.add(in: receiver) { self.screen(offered) }
    // A sender does not wait for the answer to an offer of which it wants nothing any more.
    link.sender.later { [self] in
      guard incoming == nil, offered.allSatisfy({ outgoing.withdrawals[$0.resource] != nil }) else { return }
      outgoing.finish(after: .cancelled)
    }
  }

  private func screen(_ offered: [Item]) {
    guard !link.isCut else { return }
    var wanted: [Item] = []
    for item in offered {
      let wish = receiver.table.wish(for: item.record.id, version: item.version, from: world.sender.id)
      if wish == .go { wanted.append(item) } else { tell([item], wish.isCancel ? .cancelled : .putOff) }
    }
    if !wanted.isEmpty { link.offerLane.add(in: receiver) { self.begin(wanted) } }
  }

  private func begin(_ wanted: [Item]) {
    guard !link.isCut else { return }
    receiver.update { table in
      let number = Int(table.nextSerial())
      incoming = End(number, at: wanted, in: receiver)
      for item in wanted {
        let offered = IncomingItem(
          resource: item.resource, version: item.version, name: item.record.name, size: item.record.size)
        let halt = table.receive(offered, as: item.record.id, in: link.flow(of: receiver), attempt: number)
        if let halt { table.work.tasks.append(.steer(item.resource, halt, attempt: number)) }
        world.note("  the receiver begins \(item.record.id) v\(item.version)\(halt.map { ": \($0)" } ?? "")")
      }
    }
    receiver.flush { [self] in
      unanswered = wanted[...]
      if world.answersAtOnce || link.isCut { answer(count: .max, with: nil) }
    }
  }

  private func advanceLater(_ item: Item) { receiver.later { self.advance(item) } }

  private func advance(_ item: Item) {
    let machine = receiver.machine
    guard item.phase != .over else { return }
    if item.phase == .committed { return deliver(item, isRepeat: false) }
    if link.isCut { return fail([item], .lost) }
    if item.phase == .offered {
      if let holder = receiver.claims[item.resource] {
        holder.eviction = holder.eviction ?? .putOff
        return advanceLater(item)
      }
      receiver.claims[item.resource] = item
      if let entry = machine.journal[item.resource], entry == (item.version, true) {
        return deliver(item, isRepeat: true)
      }
    }
    if let error = incoming?.withdrawals[item.resource] ?? item.eviction { return fail([item], error) }
    // Once the last byte has left, nothing that happens at the sender is in time.
    if item.phase != .whole,
      let error = outgoing.withdrawals[item.resource] ?? (isCurrent(item) ? nil : .changed)
    {
      return fail([item], error)
    }
    switch item.phase {
    case .offered:
      machine.journal[item.resource] = (item.version, false)
      item.phase = .begun
    case .begun, .half:
      world.onMove(item, machine)
      item.phase = item.phase == .begun ? .half : .whole
      for end in [outgoing, incoming] { end?.report(.progressed(1, bytesPerSecond: nil), of: item) }
    default:
      world.note("  the inbox commits \(item.record.id) v\(item.version)")
      machine.journal[item.resource] = (item.version, true)
      machine.inbox.append((item.path, item.version))
      item.phase = .committed
    }
    advanceLater(item)
  }

  private func deliver(_ item: Item, isRepeat: Bool) {
    let bytes = item.record.size.bytes ?? 0
    release(item)
    incoming?.end(item, .received([Arrival(paths: [], bytes: bytes, isRepeat: isRepeat)]))
    receiver.flush { [self] in
      link.sender.later { [self] in
        if !link.isCut { outgoing.end(item, .delivered(Receipt(bytes: bytes))) }
      }
    }
  }

  private func fail(_ failed: [Item], _ error: NearbyError) {
    for item in failed {
      let entry = receiver.machine.journal[item.resource]
      if error.code == .cancelled, entry?.isCommitted == false {
        receiver.machine.journal[item.resource] = nil
      }
      release(item)
    }
    incoming?.stop(failed, after: error)
    tell(failed, error)
  }

  private func release(_ item: Item) {
    item.phase = .over
    if receiver.claims[item.resource] === item { receiver.claims[item.resource] = nil }
  }

  private func tell(_ stopped: [Item], _ error: NearbyError) {
    link.sender.later { [self] in if !link.isCut { outgoing.stop(stopped, after: error) } }
  }

  private func isCurrent(_ item: Item) -> Bool { world.sender.files[item.path]?.version == item.version }
}
