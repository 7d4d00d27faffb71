import FoundationEssentials
import NearbyPlatform
import NearbyWire

/// The state behind a `Session`: its memberships, its outgoing requests, and the queues that the application
/// reads. `SideChannels` also uses hidden sessions, which have a core but no `Session`.
///
/// Invariant behind `@unchecked Sendable`: mutable state is touched only under the loop's lock.
final class SessionCore: @unchecked Sendable {
  /// An unread message and the membership whose limits it counts against. The membership is nil once the
  /// session is closed.
  typealias Unread = (message: Message, membership: Membership?)

  let node: NodeCore
  let options: Session.Options
  let encryption: Hello.Encryption
  /// A random number that distinguishes this session from other sessions with the same key, in any process.
  let token: UInt64 = .random(in: 1 ... .max)
  let events = IncomingQueue<PeerEvent>()
  let messages = IncomingQueue<Unread>()
  let streams = IncomingQueue<ByteStream>()
  let resourceChannels = IncomingQueue<Channel>()
  /// The tasks to wake whenever a dial or an outgoing request of this session advances.
  let progress = WaitList()
  /// The tasks to wake at each `PeerEvent`, and when the session closes.
  let membership = WaitList()

  private(set) lazy var mesh = Mesh(session: self)
  private(set) var memberships: [Membership] = []
  var requests: [OutgoingRequest] = []
  /// The peers that may join, if this is the hidden session that accepts connections for a `SideChannels`.
  var entrance: SideChannels.AccessList?
  private var isSide: Bool = false
  private var sides: [SessionCore] = []
  private(set) var isClosed: Bool = false
  private var unreadDatagrams: Int = 0
  /// The cost of the unread messages from memberships that have ended.
  private var departedCost: Int = 0

  init(node: NodeCore, options: Session.Options, encryption: Hello.Encryption) {
    self.node = node
    self.options = options
    self.encryption = encryption
  }

  // MARK: Members

  var isFull: Bool {
    memberships.count >= NearbyLimits.sessionMembers || node.memberships.count >= NearbyLimits.memberships
  }

  /// Returns the membership that the value `peer` came from, or else the newest membership with its key.
  func membership(to peer: Peer) -> Membership? {
    node.loop.assertLocked()
    return memberships.last { $0.peer.id == peer.id && $0.peer.session == peer.session }
      ?? memberships.last { $0.peer.id == peer.id }
  }

  func member(_ peer: Peer) throws(NearbyError) -> Membership {
    if isClosed { throw .sessionClosed }
    guard let membership = membership(to: peer) else {
      throw NearbyError(.notConnected, "\(peer) is not in this session.")
    }
    return membership
  }

  /// Returns the memberships of `peers` without duplicates, or all memberships if `peers` is nil. Throws if
  /// the session is closed or one of `peers` is not a member.
  func members(_ peers: [Peer]?) throws(NearbyError) -> [Membership] {
    if isClosed { throw .sessionClosed }
    var seen: Set<ObjectIdentifier> = []
    return try peers?.map(member).filter { seen.insert(ObjectIdentifier($0)).inserted } ?? memberships
  }

  /// Adds a membership that has no connection yet, and ends any earlier membership of the same remote
  /// session. `isAnnounced` is true if the `connecting` event has been emitted already.
  func makeMembership(to peer: Peer, instance: UInt64, isAnnounced: Bool) -> Membership {
    for old in memberships where old.peer.id == peer.id && old.peer.session == peer.session {
      old.end(NearbyError(.notConnected, "\(peer) joined the session anew."), saying: Goodbye(.superseded))
    }
    let membership = Membership(session: self, peer: peer, instance: instance)
    memberships.append(membership)
    node.memberships.append(membership)
    mesh.pardon(peer.id)
    if !isAnnounced { emit(peer, .connecting) }
    return membership
  }

  func remove(_ membership: Membership, because reason: NearbyError) {
    memberships.removeAll { $0 === membership }
    node.memberships.removeAll { $0 === membership }
    departedCost += membership.machine.messages.unreadCost
    if departedCost > NearbyLimits.departedMessageBytes { discardMessages(of: membership) }
    emit(membership.peer, .notConnected(reason))
  }

  /// Ends a membership for exceeding the `StrangerBudget`, and discards its unread messages and unclaimed
  /// channels.
  func evict(_ membership: Membership) {
    membership.end(
      NearbyError(.limitExceeded, "\(membership.peer) sent more than is kept unread."), saying: Goodbye(.busy)
    )
    discardMessages(of: membership)
    discardChannels { $0.membership === membership }
  }

  func disconnect(_ peer: Peer) {
    mesh.exclude(peer.id)
    let reason = NearbyError(.closed, "\(peer) was disconnected.")
    for membership in memberships
    where membership.peer.id == peer.id && [nil, membership.peer.session].contains(peer.session) {
      membership.end(reason, saying: Goodbye(.left))
    }
    for request in requests where request.peerID == peer.id && peer.session == nil {
      request.withdraw(.failure(reason))
    }
  }

  func close() {
    guard !isClosed else { return }
    isClosed = true
    for membership in memberships { membership.end(.sessionClosed, saying: Goodbye(.left)) }
    for request in requests { request.withdraw(.failure(.sessionClosed)) }
    for side in exchange(&sides, with: []) { side.close() }
    // Queued channels and messages refer back to the session, and may never be read. To break that cycle, the
    // channels are discarded and the messages lose their memberships.
    discardChannels { _ in true }
    var unread = Queue<Unread>()
    while let item = messages.items.popFirst() {
      release(item)
      unread.append((item.message, nil))
    }
    messages.items = unread
    events.finish()
    messages.finish()
    streams.finish()
    resourceChannels.finish()
    progress.wakeAll()
    membership.wakeAll()
  }

  // MARK: Side channels

  /// Returns a new hidden session for side channels. It closes when this session closes.
  func makeSide() -> SessionCore {
    var hidden: Session.Options = options
    hidden.reconnects = false
    hidden.introducesMembers = false
    let side: SessionCore = node.makeSession(hidden, encryption: encryption)
    side.isSide = true
    sides = sides.filter { !$0.isClosed } + [side]
    if isClosed { side.close() }
    return side
  }

  /// Ends a hidden session's membership after its only channel has closed. A hidden session that was made to
  /// dial that channel closes too. Does nothing in an ordinary session.
  func endSide(_ membership: Membership) {
    guard isSide else { return }
    if entrance == nil { close() } else { membership.end(.sessionClosed) }
  }

  /// Returns whether the peer `id` may join with the join key `key`, without an invitation.
  func admits(_ id: PeerID, with key: UInt64) -> Bool {
    guard let list = entrance else { return !isClosed && key == mesh.joinKey && mesh.welcomes(id) }
    return !isClosed && key == list.key && list.guests.contains(id)
  }

  // MARK: Unread events, messages and channels

  func emit(_ peer: Peer, _ state: PeerEvent.State) {
    node.loop.assertLocked()
    if events.items.count >= NearbyLimits.unreadEvents { _ = events.items.popFirst() }
    events.append(PeerEvent(peer: peer, state: state))
    membership.wakeAll()
  }

  func deliver(_ bytes: [UInt8], from membership: Membership, delivery: Delivery) {
    if delivery == .unreliable {
      guard unreadDatagrams < NearbyLimits.unreadDatagrams else { return }
      unreadDatagrams += 1
    }
    messages.append((Message(sender: membership.peer, data: Data(bytes), delivery: delivery), membership))
    node.strangerBudget.charge(MessageLedger.cost(ofSize: bytes.count), to: membership)
  }

  /// Accounts for a message that the application is reading, which gives its sender room for more, and
  /// returns the message.
  func claim(_ unread: Unread) -> Message {
    release(unread)
    if unread.message.delivery == .reliable, let membership = unread.membership,
      membership.machine.messages.consume(size: unread.message.data.count)
    {
      membership.connection?.flush()
    }
    return unread.message
  }

  /// Queues a channel that a member has opened, for the application to take. Until it is read, it holds at
  /// most its initial credit. If the queue is full, the channel is released, which closes it.
  func offer(_ channel: Channel, for purpose: ChannelPurpose) {
    switch purpose {
    case .stream(let name) where streams.items.count < NearbyLimits.unclaimedChannels:
      streams.append(ByteStream(name: name, channel: channel))
    case .resource where resourceChannels.items.count < NearbyLimits.unclaimedChannels:
      resourceChannels.append(channel)
    default: return
    }
    node.strangerBudget.charge(SessionLimits.initialWindow, to: channel.membership)
  }

  /// Stops counting a channel against the `StrangerBudget`, once the application has taken it or it is
  /// discarded.
  func release(_ channel: Channel) {
    node.strangerBudget.refund(SessionLimits.initialWindow, to: channel.membership)
  }

  /// Removes a message that has left its queue from the counts of unread data.
  private func release(_ unread: Unread) {
    guard let membership = unread.membership else { return }
    let cost: Int = MessageLedger.cost(ofSize: unread.message.data.count)
    node.strangerBudget.refund(cost, to: membership)
    if unread.message.delivery == .unreliable {
      unreadDatagrams -= 1
    } else if membership.ending != nil {
      departedCost -= cost
    }
  }

  private func discardMessages(of membership: Membership) {
    messages.items.removeAll { unread in
      if unread.membership === membership { release(unread) }
      return unread.membership === membership
    }
  }

  private func discardChannels(where isUnwanted: (Channel) -> Bool) {
    func discards(_ channel: Channel) -> Bool {
      if isUnwanted(channel) { release(channel) }
      return isUnwanted(channel)
    }
    streams.items.removeAll { discards($0.channel) }
    resourceChannels.items.removeAll(where: discards)
  }
}
