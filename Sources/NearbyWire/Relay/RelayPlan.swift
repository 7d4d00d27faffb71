/// Decides whether each receiver of a send fetches from the sender or from a fellow. `RelayGroup` feeds it
/// events and carries out its `hops`. It does no I/O and reads no clock.
///
/// The receivers of one content form a chain, so that every link carries the content once. A receiver that
/// slows the chain moves to its end, and is served directly if that does not help.
package struct RelayPlan: Sendable {
  /// What a receiver has agreed to: no relaying, fetching from a fellow, or also serving a fellow.
  package enum Part: Sendable { case none, draws, drawsAndPasses }

  /// One step of a chain, in which `downstream` fetches from `upstream`. Each hop has a unique number.
  package struct Hop: Hashable, Sendable {
    package let number: Int
    package let upstream: Int
    package let downstream: Int
  }

  /// The interval at which the caller should call `review`.
  package static let interval: Duration = .milliseconds(50)
  /// The lead in bytes with which a resuming receiver is placed ahead of an earlier receiver in the chain.
  private static let headStart: Int64 = 8 << 20

  private var members: [Int: RelayMember] = [:]
  private var order: [Int] = []
  private var trial = UplinkTrial()
  private var hopCount: Int = 0
  /// How long a chain's first receiver may make no progress before it is demoted. The time doubles with each
  /// demotion, since the sender itself may be what has stalled.
  private var leaderSilence: Duration = RelayMember.silence

  package init() {}

  package var hops: [Hop] { order.compactMap { members[$0]?.hop } }

  /// The rate limit, in bytes a second, for each receiver that is outside the chains while the sender's link
  /// is full. Each gets what it would if all receivers were served directly, and the chains get the rest.
  package var shares: [Int: Int64] {
    guard let capacity = trial.capacity else { return [:] }
    let leaders = Set<Int>(hops.map(\.upstream))
    guard !leaders.isEmpty else { return [:] }
    let share = Int64(min(capacity, Double(ResourceLimits.contentBytes))) / Int64(members.count)
    let outsiders: [Int: RelayMember] = members.filter { id, member in
      member.isServedDirectly && !member.isHead && !leaders.contains(id)
    }
    return outsiders.mapValues { _ in share }
  }

  /// Adds a receiver that has accepted the offer. A receiver that does not relay is added too, since it uses
  /// the sender's link.
  ///
  /// `hasBegun` means that the receiver has already requested everything from the sender, so it goes ahead of
  /// any receiver that has hardly started.
  package mutating func join(
    _ id: Int, content: UInt128, total: Int64, held: Int64, part: Part, hasBegun: Bool = false,
    at now: Duration
  ) {
    let member = RelayMember(
      id: id, content: content, total: total, held: min(held, total), part: part, at: now)
    let lead: Int64 = hasBegun ? -Int64(RelayLimits.blockBytes) : Self.headStart
    let overtaken: Int? = order.firstIndex { otherID in
      guard let other = members[otherID] else { return false }
      return other.content == content && other.progress.held + lead < member.kept
    }
    order.insert(id, at: overtaken ?? order.count)
    members[id] = member
    replan(at: now)
  }

  package mutating func leave(_ id: Int, at now: Duration) {
    order.removeAll { $0 == id }
    members[id] = nil
    if members.isEmpty {
      trial = UplinkTrial()
      leaderSilence = RelayMember.silence
    }
    replan(at: now)
  }

  package mutating func note(held: Int64, by id: Int, at now: Duration) {
    guard let before = members[id], before.progress.held != min(held, before.total) else { return }
    members[id]?.progress = RelayMember.Progress(held: min(held, before.total), time: now)
    if members[id]?.isComplete != before.isComplete { replan(at: now) }
  }

  package mutating func note(isPaused: Bool, _ id: Int, at now: Duration) {
    guard members[id]?.isPaused == !isPaused else { return }
    members[id]?.isPaused = isPaused
    members[id]?.routedAt = now
    replan(at: now)
  }

  /// Records that the hop's downstream has reached its upstream, and has stopped requesting content from the
  /// sender.
  package mutating func note(isInUse hop: Hop, at now: Duration) {
    guard let member = members[hop.downstream], member.hop == hop, member.drawsSince == nil else { return }
    members[hop.downstream]?.drawsSince = now
  }

  /// Records a fault that the hop's downstream reported. A fault on a replaced hop is ignored, unless it is
  /// `wrong`.
  package mutating func note(_ fault: RelayFault, on hop: Hop, at now: Duration) {
    guard members[hop.downstream]?.hop == hop || fault == .wrong else { return }
    switch fault {
    case .lost where members[hop.upstream]?.isComplete != true: blame(hop, at: now)
    case .lost, .lacking: members[hop.downstream]?.findLacking(hop.upstream, at: now)
    case .wrong: if members[hop.upstream]?.part == .drawsAndPasses { members[hop.upstream]?.part = .draws }
    }
    replan(at: now)
  }

  /// Demotes any receiver that is slowing a chain, advances the `UplinkTrial`, and rearranges the chains.
  package mutating func review(at now: Duration) {
    let leaders = Set<Int>(hops.map(\.upstream))
    for hop in hops {
      guard let upstream = members[hop.upstream],
        members[hop.downstream]?.hasFallenBehind(upstream, isLast: !leaders.contains(hop.downstream), at: now)
          == true
      else { continue }
      blame(hop, at: now)
      replan(at: now)
      return
    }
    let direct: [RelayMember] = order.compactMap { members[$0] }.filter(\.isServedDirectly)
    let silent: RelayMember? = direct.first {
      leaders.contains($0.id) && now - max($0.progress.time, $0.routedAt) >= leaderSilence
    }
    if let silent {
      members[silent.id]?.demotions += 1
      leaderSilence *= 2
      replan(at: now)
      return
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

  /// Counts a failure against both ends of `hop`.
  private mutating func blame(_ hop: Hop, at now: Duration) {
    members[hop.downstream]?.failToDraw(on: hop.upstream, at: now)
    members[hop.upstream]?.failToPass(at: now)
    // Demoting the last receiver of a chain would not move it, so its upstream is demoted behind it.
    guard !hops.contains(where: { $0.upstream == hop.downstream }), members[hop.upstream]?.hop != nil,
      let demotions = members[hop.downstream]?.demotions
    else { return }
    members[hop.upstream]?.demotions = demotions + 1
  }

  /// Rearranges the chains after a change, and cancels the trial whose measurements that change has spoiled.
  private mutating func replan(at now: Duration) {
    trial.abandon(at: now)
    arrange(at: now)
  }

  /// Assigns the hops. The first `trial.heads` receivers of each content are served directly. Each later
  /// receiver draws from the nearest earlier one that has no downstream yet.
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
