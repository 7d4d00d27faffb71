import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The sender's record of one receiver in a `RelayGroup`, for one attempt.
///
/// `Sender` creates it, and must call `leave` when the attempt ends. The seat passes the receiver's messages
/// to the group's plan, and sends the plan's decisions to the receiver.
final class RelaySeat: Sendable {
  private struct State {
    var part: RelayPlan.Part = .none
    /// Whether the receiver has been added to the plan, or has left and must not be added.
    var hasJoined: Bool = false
    var hasGranted: Bool = false
    /// The most recent hops on which the receiver was told to fetch, oldest first. Several are kept, because
    /// a fault may be reported for a hop that was already replaced.
    var introduced: [RelayPlan.Hop] = []
    var share: RateLimit?
  }

  /// The part of the group's routes that concerns this receiver.
  private struct Orders: Equatable {
    /// The hop on which this receiver serves a fellow.
    var granting: RelayPlan.Hop?
    /// The hop on which this receiver fetches from a fellow.
    var drawing: RelayPlan.Hop?
    var joinKey: UInt64?
    var share: Int64?
  }

  private static let rememberedHops: Int = 8

  private let group: RelayGroup
  private let number: Int
  private let digests: BlockDigests
  /// Whether the group had no other receiver of the same content when this receiver was added.
  private let isAlone: Bool
  private let items: OutgoingItems
  /// A digest of the offer's content. It is equal for two offers only if they have the same unchanged files
  /// in the same order.
  private let key: UInt128
  private let channel: TransferChannel
  private let transfer: Transfer
  private let state = Watched<State>(State())
  private let digestRequests = Watched<[[Range<Int64>]]>([])

  /// Adds the channel's peer to `group`. Returns nil if the content is too small to be worth relaying.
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

  /// The message that proposes relaying to the receiver. It must be sent before the offer.
  var proposal: ResourceMessage { .relay(.proposal(beginsDirectly: isAlone)) }

  /// The rate limit for serving this receiver directly, which leaves the rest of the sender's link to the
  /// receivers that relay to others. It is nil if no limit is needed.
  var share: RateLimit? { state.value.share }

  /// Whether the receiver knows of a fellow, and therefore requests only a little from the sender at a time.
  var hasCompany: Bool { state.value.part != .none && (!isAlone || state.value.hasGranted) }

  /// Sends the plan's decisions to the receiver and answers its requests for digests, until the task is
  /// cancelled.
  func run() async throws -> Never {
    try await race(sendOrders, watchPauses, group.reviewInTurn) {
      try await onBlockingThreads(self.answerRequests)
    }
    throw CancellationError()
  }

  /// Removes the receiver from the group. Call it when the attempt ends. Later messages from the receiver do
  /// not add it again.
  func leave() {
    state.update { $0.hasJoined = true }
    group.leave(number)
  }

  /// Passes the number of bytes that the receiver holds to the plan. The first call adds the receiver to the
  /// plan.
  func handle(progress held: Int64) {
    let hasJoined: Bool = state.value.hasJoined
    let part: RelayPlan.Part = state.value.part
    guard !hasJoined else {
      group.replan { $0.note(held: held, by: number, at: $1) }
      return
    }
    group.replan {
      $0.join(
        number, content: key, total: items.manifest.totalBytes, held: held, part: part, hasBegun: isAlone,
        at: $1)
    }
    state.update { $0.hasJoined = true }
  }

  /// Handles a `relay` message from the receiver. Throws if the message breaks the protocol.
  func handle(_ message: RelayMessage) throws {
    switch message {
    case .ready(let passesOn):
      guard !state.value.hasJoined else { throw WireError("it agreed to relay after it had begun") }
      let isReachable: Bool = channel.links.first.records.peerEndpoint != nil
      state.update { $0.part = passesOn && isReachable ? .drawsAndPasses : .draws }
    case .entry(let hopNumber, let joinKey):
      guard
        let hop = group.routes.value.hops.first(where: { $0.number == hopNumber && $0.upstream == number })
      else { return }
      guard joinKey != 0 else {
        group.replan { $0.note(.lost, on: hop, at: $1) }
        return
      }
      group.routes.update { $0.joinKeys[hop] = $0.joinKeys[hop] ?? joinKey }
    case .fault(let hopNumber, let fault):
      guard let hop = state.value.introduced.first(where: { $0.number == hopNumber }) else { return }
      // A fault on a replaced hop is expected, because a fellow whose grant was revoked closes its
      // connection. Only wrong bytes still count.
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

  /// Tells the receiver whenever the plan changes whom it serves or fetches from, if it has agreed to relay.
  /// In any case it keeps `share` up to date.
  @Sendable private func sendOrders() async throws {
    try await state.wait(until: \.hasJoined)
    let takesPart: Bool = state.value.part != .none
    var sent: Orders?
    let changes: AsyncStream<Orders> = group.routes.changes { self.orders(in: $0) }
    for await orders in changes {
      defer { sent = orders }
      if orders.share != sent?.share {
        state.update { $0.share = orders.share.map { RateLimit(bytesPerSecond: $0) } }
      }
      guard takesPart else { continue }
      if orders.granting != sent?.granting {
        state.update { $0.hasGranted = true }
        try await send(grant(for: orders.granting))
      }
      if let hop = orders.drawing {
        if let key = orders.joinKey, (hop, key) != (sent?.drawing, sent?.joinKey) {
          try await introduce(hop, key)
        }
      } else if sent == nil || sent?.drawing != nil {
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

  /// Tells the receiver to fetch from the upstream fellow of `hop`. The message has the address at which the
  /// sender sees that fellow, so no receiver can direct another receiver to an address of its choice.
  private func introduce(_ hop: RelayPlan.Hop, _ joinKey: UInt64) async throws {
    guard let (peer, endpoint) = group.contact(hop.upstream), let endpoint else { return }
    state.update { $0.introduced = $0.introduced.suffix(Self.rememberedHops - 1) + [hop] }
    try await send(
      .introduction(
        hop: hop.number, fellow: peer.id.bytes, JoinDetails(joinKey: joinKey, endpoints: [endpoint])))
  }

  /// Notifies the plan whenever either side pauses or resumes the transfer.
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

  /// Answers the receiver's requests for block digests, in order, until the task is cancelled.
  @Sendable private func answerRequests() async throws {
    while true {
      let blocks: [Range<Int64>] = try await digestRequests.take { $0.isEmpty ? nil : $0.removeFirst() }
      try await transfer.waitWhilePaused()
      let answer: [[UInt8]] = try await digests.digests(of: blocks, in: items)
      let numbers: [Int] = blocks.flatMap {
        items.number(at: $0.lowerBound)...items.number(at: $0.upperBound - 1)
      }
      // Like a `done`, the digests confirm that the source is unchanged, so the receiver may commit these
      // items.
      let isConfirmed: Bool = !answer.isEmpty && items.vouch(for: numbers)
      try await send(.digests(isConfirmed ? answer : []))
      noteCarried(isConfirmed ? blocks.totalLength : 0)
    }
  }

  /// Counts `bytes` as carried by the fellow that the receiver was last told to fetch from, unless that
  /// fellow has left the group. The sender cannot see relayed bytes, but a receiver requests their digests
  /// just before it fetches them.
  private func noteCarried(_ bytes: Int64) {
    guard let hop = state.value.introduced.last, let fellow = group.contact(hop.upstream)?.peer else {
      return
    }
    transfer.carriers.note(Int(bytes), carriedBy: Carrier(device: fellow, path: nil))
  }

  /// Sends a `relay` message to the receiver. A write error is ignored, because the task that reads the
  /// channel throws the cause.
  private func send(_ message: RelayMessage) async throws {
    do {
      try await channel.send(.relay(message))
    } catch is NearbyError {}
  }
}
