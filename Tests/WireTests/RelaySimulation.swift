import NearbyWire

/// A sender and its receivers under virtual time. Links are shared fairly, and content moves on in whole blocks.
struct RelaySimulation {
  struct Receiver {
    var uplink = 12e6
    var downlink = 12e6
    var part = RelayPlan.Part.drawsAndPasses
    var joinsAt = 0.0
    var kept = 0.0
    /// From then on it neither moves nor says anything.
    var freezesAt = Double.infinity
    var isReachable = true
    var lies = false

    fileprivate(set) var held = 0.0
    fileprivate(set) var finishedAt: Double?
    fileprivate var hasJoined = false
    fileprivate var hop: (hop: RelayPlan.Hop, since: Double)?

    fileprivate var blocks: Double { Double(Int(held / block)) * block }
  }

  private static let step = 0.01

  var receivers: [Receiver]
  var size = Double(48 << 20)
  var uplink = 12e6
  /// What all receivers together can send and receive.
  var air = Double.infinity
  /// When the sender is busy with something else, and sends at a third of its rate.
  var hiccup = 0.0..<0.0
  private(set) var sent = 0.0
  private var plan = RelayPlan()
  private(set) var now = 0.0

  init(_ count: Int = 8, change: (inout [Receiver]) -> Void = { _ in }) {
    receivers = Array(repeating: Receiver(), count: count)
    change(&receivers)
  }

  var copies: Double { sent / size }

  /// When the last of the others had everything, against the time for one receiver alone.
  func ratio(without odd: Int? = nil) -> Double {
    receivers.indices.filter { $0 != odd }.map { receivers[$0].finishedAt ?? .infinity }.max()!
      / (size / uplink)
  }

  /// Until all but `odd` have everything.
  func run(without odd: Int? = nil) -> RelaySimulation {
    var world = self
    for tick in 0..<20_000 {
      if world.ratio(without: odd).isFinite { break }
      world.now = Double(tick) * Self.step
      world.route()
      world.move()
      if tick % 5 == 0 { world.plan.review(at: .seconds(world.now)) }
    }
    return world
  }

  private mutating func route() {
    for id in receivers.indices where !receivers[id].hasJoined && now >= receivers[id].joinsAt {
      receivers[id].hasJoined = true
      receivers[id].held = receivers[id].kept
      plan.join(
        id, content: 1, total: Int64(size), held: Int64(receivers[id].kept), part: receivers[id].part,
        at: .seconds(now))
    }
    let hops = plan.hops
    for id in receivers.indices {
      let hop = hops.first { $0.downstream == id }
      if hop != receivers[id].hop?.hop { receivers[id].hop = hop.map { ($0, now) } }
      guard let (hop, since) = receivers[id].hop, now < receivers[id].freezesAt else { continue }
      let upstream = receivers[hop.upstream]
      if !upstream.isReachable || !receivers[id].isReachable {
        if now - since > 1 { plan.note(.lost, on: hop, at: .seconds(now)) }
      } else if upstream.lies, upstream.blocks > receivers[id].held {
        plan.note(.wrong, on: hop, at: .seconds(now))
      } else if now - since > 0.03, now < upstream.freezesAt {
        plan.note(isInUse: hop, at: .seconds(now))
      }
    }
  }

  /// What each receiver could take in this step, were no link in the way.
  private func demand(of id: Int) -> Double {
    let receiver = receivers[id]
    guard receiver.hasJoined, now < receiver.freezesAt else { return 0 }
    guard let (hop, since) = receiver.hop else { return size - receiver.held }
    let upstream = receivers[hop.upstream]
    guard now - since > 0.04, now < upstream.freezesAt, upstream.isReachable, receiver.isReachable,
      !upstream.lies
    else { return 0 }
    return max(upstream.blocks - receiver.held, 0)
  }

  private mutating func move() {
    var wants = receivers.indices.map(demand)
    var room = (sender: uplink * Self.step / (hiccup.contains(now) ? 3 : 1), air: air * Self.step)
    let shares = plan.shares.mapValues(Double.init)
    for id in receivers.indices {
      let hopRate = receivers[id].hop.map { receivers[$0.hop.upstream].uplink } ?? shares[id] ?? .infinity
      wants[id] = min(wants[id], min(hopRate, receivers[id].downlink) * Self.step)
    }
    var waiting = receivers.indices.filter { wants[$0] > 0 }.sorted { wants[$0] < wants[$1] }[...]
    while let id = waiting.first {
      let direct = Double(waiting.count { receivers[$0].hop == nil })
      let isDirect = receivers[id].hop == nil
      let bytes = min(
        wants[id], room.air / (Double(waiting.count) * 2 - direct),
        isDirect ? room.sender / direct : .infinity)
      room.air -= isDirect ? bytes : bytes * 2
      if isDirect {
        room.sender = room.sender - bytes
        sent = sent + bytes
      }
      receivers[id].held += bytes
      if receivers[id].held > size - 1 { receivers[id].held = size }
      plan.note(held: Int64(receivers[id].blocks), by: id, at: .seconds(now))
      waiting.removeFirst()
    }
    for id in receivers.indices where receivers[id].held == size && receivers[id].finishedAt == nil {
      receivers[id].finishedAt = now
    }
    for id in receivers.indices where receivers[id].finishedAt.map({ now - $0 > 0.1 }) == true {
      if receivers[id].hasJoined { plan.leave(id, at: .seconds(now)) }
      receivers[id].hasJoined = false
      receivers[id].joinsAt = .infinity
    }
  }
}

private let block = Double(RelayLimits.blockBytes)
