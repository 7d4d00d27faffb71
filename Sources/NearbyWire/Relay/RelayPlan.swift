/// Decides where each receiver of a send draws from. It does no I/O and reads no clock.
///
/// The receivers of one content form a chain, so that every link carries it once. Whoever holds the chain up goes
/// to its end, and is served directly if that does not help.
package struct RelayPlan: Sendable {
  /// What a receiver has agreed to.
  package enum Part: Sendable { case none, draws, drawsAndPasses }

  /// One receiver drawing on another. No two have the same number.
  package struct Hop: Hashable, Sendable {
    package let number: Int
    package let upstream: Int
    package let downstream: Int
  }

  /// How often `review` should be called.
  package static let interval: Duration = .milliseconds(50)
  /// A receiver that resumes this far ahead of another does not queue behind it.
  private static let headStart: Int64 = 8 << 20

  private var members: [Int: RelayMember] = [:]
  private var order: [Int] = []
  private var trial = UplinkTrial()
  private var hopCount: Int = 0
  /// It doubles each time, since the silence may be the sender's own.
  private var leaderSilence: Duration = RelayMember.silence

  package init() {}

  package var hops: [Hop] { order.compactMap { members[$0]?.hop } }

  /// The most bytes a second for receivers that stand outside the chains while the sender's link is full. Each
  /// gets what it would if all were served directly, and the chains get the rest.
  package var shares: [Int: Int64] {
    guard let capacity = trial.capacity else { return [:] }
    let leaders = Set<Int>(hops.map(\.upstream))
    guard !leaders.isEmpty else { return [:] }
    let share = Int64(min(capacity, Double(ResourceLimits.contentBytes))) / Int64(members.count)
    return members.filter { $1.isServedDirectly && !$1.isHead && !leaders.contains($0) }.mapValues { _ in
      share
    }
  }

  /// Adds a receiver that has accepted. One that takes no part counts too, since it uses the sender's link.
  ///
  /// One that `hasBegun` has already asked the sender for everything, so it goes before any that have hardly started.
  package mutating func join(
    _ id: Int, content: UInt128, total: Int64, held: Int64, part: Part, hasBegun: Bool = false,
    at now: Duration
  ) {
    let member = RelayMember(
      id: id, content: content, total: total, held: min(held, total), part: part, at: now)
    let lead: Int64 = hasBegun ? -Int64(RelayLimits.blockBytes) : Self.headStart
    let overtaken: Int? = order.firstIndex {
      members[$0].map { $0.content == content && $0.progress.held + lead < member.kept } == true
    }
    order.insert(id, at: overtaken ?? order.count)
    members[id] = member
    disturb(at: now)
  }

  package mutating func leave(_ id: Int, at now: Duration) {
    order.removeAll { $0 == id }
    members[id] = nil
    if members.isEmpty {
      trial = UplinkTrial()
      leaderSilence = RelayMember.silence
    }
    disturb(at: now)
  }

  package mutating func note(held: Int64, by id: Int, at now: Duration) {
    guard let before = members[id], before.progress.held != min(held, before.total) else { return }
    members[id]?.progress = RelayMember.Progress(held: min(held, before.total), time: now)
    if members[id]?.isComplete != before.isComplete { disturb(at: now) }
  }

  package mutating func note(isPaused: Bool, _ id: Int, at now: Duration) {
    guard members[id]?.isPaused == !isPaused else { return }
    members[id]?.isPaused = isPaused
    members[id]?.routedAt = now
    disturb(at: now)
  }

  /// The receiver has reached its fellow, and no longer asks the sender for content.
  package mutating func note(isInUse hop: Hop, at now: Duration) {
    guard let member = members[hop.downstream], member.hop == hop, member.drawsSince == nil else { return }
    members[hop.downstream]?.drawsSince = now
  }

  /// Does nothing if the hop has been replaced meanwhile, unless it gave wrong bytes.
  package mutating func note(_ fault: RelayFault, on hop: Hop, at now: Duration) {
    guard members[hop.downstream]?.hop == hop || fault == .wrong else { return }
    switch fault {
    case .lost where members[hop.upstream]?.isComplete != true: blame(hop, at: now)
    case .lost, .lacking: members[hop.downstream]?.findLacking(hop.upstream, at: now)
    case .wrong: if members[hop.upstream]?.part == .drawsAndPasses { members[hop.upstream]?.part = .draws }
    }
    disturb(at: now)
  }

  /// Looks for whoever is holding others up.
  package mutating func review(at now: Duration) {
    let leaders = Set<Int>(hops.map(\.upstream))
    for hop in hops {
      guard let upstream = members[hop.upstream],
        members[hop.downstream]?.hasFallenBehind(upstream, isLast: !leaders.contains(hop.downstream), at: now)
          == true
      else { continue }
      blame(hop, at: now)
      return disturb(at: now)
    }
    let direct: [RelayMember] = order.compactMap { members[$0] }.filter(\.isServedDirectly)
    let silent: RelayMember? = direct.first {
      leaders.contains($0.id) && now - max($0.progress.time, $0.routedAt) >= leaderSilence
    }
    if let silent {
      members[silent.id]?.demotions += 1
      leaderSilence *= 2
      return disturb(at: now)
    }
    let flows: [UplinkTrial.Flow] = direct.map {
      UplinkTrial.Flow(
        member: $0.id, progress: $0.progress, remaining: $0.total - $0.progress.held,
        leads: leaders.contains($0.id))
    }
    let isFilling: Bool = hops.contains { hop in
      guard let own = members[hop.downstream], let upstream = members[hop.upstream] else { return false }
      return own.drawsSince == nil || (!own.hasDrawn && own.progress.held <= upstream.progress.held)
    }
    for id in trial.observe(flows, isFilling: isFilling, at: now) { members[id]?.demotions += 1 }
    arrange(at: now)
  }

  private mutating func blame(_ hop: Hop, at now: Duration) {
    members[hop.downstream]?.failToDraw(on: hop.upstream, at: now)
    members[hop.upstream]?.failToPass(at: now)
    // The last of a chain has nowhere to go, so the two change places.
    guard !hops.contains(where: { $0.upstream == hop.downstream }), members[hop.upstream]?.hop != nil,
      let demotions = members[hop.downstream]?.demotions
    else { return }
    members[hop.upstream]?.demotions = demotions + 1
  }

  private mutating func disturb(at now: Duration) {
    trial.abandon(at: now)
    arrange(at: now)
  }

  /// The first of each content are served directly. Every other draws on the nearest before it that is free.
  private mutating func arrange(at now: Duration) {
    let line: [RelayMember] = order.compactMap { members[$0] }.sorted {
      ($0.passesOn(at: now) ? 0 : 1, $0.demotions) < ($1.passesOn(at: now) ? 0 : 1, $1.demotions)
    }
    var chains: [UInt128: (count: Int, ends: [RelayMember])] = [:]
    for member in line {
      var upstream: Int?
      var isHead: Bool = false
      if member.takesPart(at: now) {
        var (count, ends): (Int, [RelayMember]) = chains[member.content] ?? (0, [])
        isHead = count < trial.heads
        if !isHead, member.isWorthAHop,
          let end = ends.lastIndex(where: { member.mayDraw(on: $0, at: now) })
        {
          upstream = ends.remove(at: end).id
        }
        chains[member.content] = (count + 1, ends + [member])
      }
      members[member.id]?.isHead = isHead
      guard upstream != member.hop?.upstream else { continue }
      hopCount += 1
      members[member.id]?.hop = upstream.map { Hop(number: hopCount, upstream: $0, downstream: member.id) }
      members[member.id]?.pace = nil
      members[member.id]?.drawsSince = nil
      members[member.id]?.routedAt = now
    }
  }
}
