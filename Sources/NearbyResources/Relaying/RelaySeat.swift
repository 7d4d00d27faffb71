import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// One receiver's place in a `RelayGroup`, for one attempt. It tells the plan what the receiver says, and the
/// receiver what the plan decides.
final class RelaySeat: Sendable {
  private struct State {
    var part: RelayPlan.Part = .none
    var hasJoined: Bool = false
    var hasGranted: Bool = false
    /// The latest hops that the receiver was introduced to. News of one may come after it was replaced.
    var introduced: [RelayPlan.Hop] = []
    var share: RateLimit?
  }

  /// What the receiver is to do.
  private struct Orders: Equatable {
    var granting: RelayPlan.Hop?
    var drawing: RelayPlan.Hop?
    var joinKey: UInt64?
    var share: Int64?
  }

  private static let rememberedHops: Int = 8

  private let group: RelayGroup
  private let number: Int
  private let digests: BlockDigests
  private let isAlone: Bool
  private let items: OutgoingItems
  /// Equal for two offers only if they hold the same files, unchanged, in the same order.
  private let key: UInt128
  private let channel: TransferChannel
  private let transfer: Transfer
  private let state = Watched<State>(State())
  private let digestRequests = Watched<[[Range<Int64>]]>([])

  /// Nil if the content is not worth relaying.
  init?(
    in group: RelayGroup, sending items: OutgoingItems, on channel: TransferChannel, as transfer: Transfer
  ) {
    guard items.manifest.totalBytes >= EngineLimits.smallestRelayed else { return nil }
    self.group = group
    self.items = items
    self.channel = channel
    self.transfer = transfer
    key = contentDigest(items.trees.flatMap(\.fingerprint.bigEndianBytes))
    (number, digests, isAlone) = group.admit(
      channel.peer, at: channel.links.first.records.peerEndpoint, for: key)
  }

  /// It goes before the offer.
  var proposal: ResourceMessage { .relay(.proposal(beginsDirectly: isAlone)) }

  /// What this receiver may have of the sender's link, if the chains need the rest.
  var share: RateLimit? { state.value.share }

  /// Whether the receiver knows of a fellow, and so asks for little at a time.
  var hasCompany: Bool { state.value.part != .none && (!isAlone || state.value.hasGranted) }

  func run() async throws -> Never {
    try await race(giveOrders, watchPauses, group.reviewInTurn) {
      try await onBlockingThreads(self.answerRequests)
    }
    throw CancellationError()
  }

  /// Must be called once the attempt is over. Whatever is heard afterwards changes nothing.
  func leave() {
    state.update { $0.hasJoined = true }
    group.leave(number)
  }

  func hear(progress held: Int64) {
    let hasJoined: Bool = state.value.hasJoined
    let part: RelayPlan.Part = state.value.part
    guard !hasJoined else { return group.replan { $0.note(held: held, by: number, at: $1) } }
    group.replan {
      $0.join(
        number, content: key, total: items.manifest.totalBytes, held: held, part: part, hasBegun: isAlone,
        at: $1)
    }
    state.update { $0.hasJoined = true }
  }

  func hear(_ message: RelayMessage) throws {
    switch message {
    case .ready(let passesOn):
      guard !state.value.hasJoined else { throw WireError("it agreed to relay after it had begun") }
      let isReachable: Bool = channel.links.first.records.peerEndpoint != nil
      state.update { $0.part = passesOn && isReachable ? .drawsAndPasses : .draws }
    case .entry(let hopNumber, let joinKey):
      guard
        let hop = group.routes.value.hops.first(where: { $0.number == hopNumber && $0.upstream == number })
      else { return }
      guard joinKey != 0 else { return group.replan { $0.note(.lost, on: hop, at: $1) } }
      group.routes.update { $0.joinKeys[hop] = $0.joinKeys[hop] ?? joinKey }
    case .fault(let hopNumber, let fault):
      guard let hop = state.value.introduced.first(where: { $0.number == hopNumber }) else { return }
      // A fellow whose grant was revoked looks lost to the receiver.
      guard fault == .wrong || group.routes.value.hops.contains(hop) else { return }
      if let fellow = group.contact(hop.upstream)?.peer { transfer.carriers.note(fault, of: fellow) }
      group.replan { $0.note(fault, on: hop, at: $1) }
    case .digestRequest(let blocks):
      let isAllowed: Bool =
        state.value.part != .none && blocks.allSatisfy { $0.upperBound <= items.manifest.totalBytes }
        && digestRequests.value.count < RelayLimits.digestRequests
      guard isAllowed else { throw WireError("it asked for digests that it cannot need") }
      digestRequests.update { $0.append(blocks) }
      if let hop = state.value.introduced.last { group.replan { $0.note(isInUse: hop, at: $1) } }
    default:
      throw WireError("a receiver sent a sender's message")
    }
  }

  @Sendable private func giveOrders() async throws {
    try await state.wait(until: \.hasJoined)
    let takesPart: Bool = state.value.part != .none
    var told: Orders?
    let changes: AsyncStream<Orders> = group.routes.changes { self.orders(in: $0) }
    for await orders in changes {
      defer { told = orders }
      if orders.share != told?.share {
        state.update { $0.share = orders.share.map { RateLimit(bytesPerSecond: $0) } }
      }
      guard takesPart else { continue }
      if orders.granting != told?.granting {
        state.update { $0.hasGranted = true }
        try await send(grant(for: orders.granting))
      }
      if let hop = orders.drawing {
        if let key = orders.joinKey, (hop, key) != (told?.drawing, told?.joinKey) {
          try await introduce(hop, key)
        }
      } else if told == nil || told?.drawing != nil {
        try await send(.direct)
      }
    }
  }

  private func orders(in routes: RelayGroup.Routes) -> Orders {
    let drawing: RelayPlan.Hop? = routes.hops.first { $0.downstream == number }
    return Orders(
      granting: routes.hops.first { $0.upstream == number }, drawing: drawing,
      joinKey: drawing.flatMap { routes.joinKeys[$0] }, share: routes.shares[number])
  }

  private func grant(for hop: RelayPlan.Hop?) -> RelayMessage {
    guard let hop, let fellow = group.contact(hop.downstream) else { return .revocation }
    return .grant(hop: hop.number, fellow: fellow.peer.id.bytes)
  }

  /// The address is the one at which the sender sees the fellow, so no receiver can point another elsewhere.
  private func introduce(_ hop: RelayPlan.Hop, _ joinKey: UInt64) async throws {
    guard let (peer, endpoint) = group.contact(hop.upstream), let endpoint else { return }
    state.update { $0.introduced = $0.introduced.suffix(Self.rememberedHops - 1) + [hop] }
    try await send(
      .introduction(
        hop: hop.number, fellow: peer.id.bytes, JoinDetails(joinKey: joinKey, endpoints: [endpoint])))
  }

  @Sendable private func watchPauses() async throws {
    try await state.wait(until: \.hasJoined)
    @Sendable func note() {
      group.replan { $0.note(isPaused: transfer.isPaused || transfer.isPausedByPeer, number, at: $1) }
    }
    try await alongside { [transfer] in
      for await _ in transfer.peerHolds { note() }
    } do: {
      for isPaused in sequence(first: true, next: { !$0 }) {
        try await transfer.wait(untilPaused: isPaused)
        note()
      }
    }
  }

  @Sendable private func answerRequests() async throws {
    while true {
      let blocks: [Range<Int64>] = try await digestRequests.take { $0.isEmpty ? nil : $0.removeFirst() }
      try await transfer.waitWhilePaused()
      let answer: [[UInt8]] = try await digests.digests(of: blocks, in: items)
      let numbers: [Int] = blocks.flatMap {
        items.number(at: $0.lowerBound)...items.number(at: $0.upperBound - 1)
      }
      // The receiver may commit what these cover, as after a `done`.
      let isVouched: Bool = !answer.isEmpty && items.vouch(for: numbers)
      try await send(.digests(isVouched ? answer : []))
      noteCarried(isVouched ? blocks.totalLength : 0)
    }
  }

  /// A receiver asks for digests just before it draws the bytes, which is all that the sender sees of that.
  private func noteCarried(_ bytes: Int64) {
    guard let hop = state.value.introduced.last, let fellow = group.contact(hop.upstream)?.peer else {
      return
    }
    transfer.carriers.note(Int(bytes), carriedBy: Carrier(device: fellow, path: nil))
  }

  /// If the channel refuses, the listener learns why.
  private func send(_ message: RelayMessage) async throws {
    do { try await channel.send(.relay(message)) } catch is NearbyError {}
  }
}
