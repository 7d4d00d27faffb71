import NearbyPlatform
import NearbyWire

/// One member of a session, over however many connections its membership lasts.
///
/// Invariant behind `@unchecked Sendable`: see `NodeCore`.
final class Membership: ConnectionOwner, @unchecked Sendable {
  let session: SessionCore
  let peer: Peer
  let instance: UInt64
  let isStranger: Bool
  /// Woken when the connection, the message window, the number of channels or the pairing changes.
  let changes = WaitList()

  var id: UInt64 = 0
  var reconnects: Bool = false
  /// The crossed request that this link made needless, or 0.
  var supersedes: UInt64 = 0
  /// How the peer was reached, on the side that dialled. That side also dials again.
  var dialled: OutgoingRequest.Plan?
  var resumeAttempt: UInt64 = 0
  var expiry: EventLoop.Token?
  var redial: Task<Void, Never>?
  /// The member with the same key that joined while this one was away. Most likely the peer has restarted, but
  /// processes can share a key. So this one is still waited for, and only new channels go to the other.
  weak var successor: Membership?
  var machine = MembershipMachine()
  var inboxes: [UInt32: ChannelInbox] = [:]

  private(set) var connection: Connection?
  private(set) var listeningAddress: SocketAddress?
  private(set) var joinDetails: JoinDetails?
  private(set) var pairing: PairingExchange?
  private(set) var hasConnected: Bool = false
  /// Why the peer is no longer a member.
  private(set) var ending: NearbyError?
  /// What to throw to those who were using the last connection.
  private(set) var loss: NearbyError = .sessionClosed
  private(set) var datagrams: DatagramPath?
  private var drained: [UInt32] = []
  private var isIntroduced: Bool = false
  private var isLocal: Bool = false
  /// A join key admits its holder uninvited, so none may cross a link that others can read.
  private var isInMesh: Bool = false

  init(session: SessionCore, peer: Peer, instance: UInt64) {
    self.session = session
    self.peer = peer
    self.instance = instance
    isStranger = session.node.configuration.isStranger(peer.id)
  }

  var node: NodeCore { session.node }
  var isDialer: Bool { dialled != nil }

  // Connections.

  func attach(_ connection: Connection, greeting: Greeting, peerReceived: UInt64) {
    guard ending == nil else { return connection.part(saying: Goodbye(.left)) }
    do {
      try machine.attach(isDialer: connection.isDialer, peerReceived: peerReceived)
    } catch {
      connection.part(saying: Goodbye(.protocolViolation, error.description))
      return end(NearbyError(.protocolViolation, "cannot talk to \(peer): \(error)."))
    }
    self.connection = connection
    connection.owner = self
    connection.becomeMember(isEncrypted: greeting.isEncrypted) { [self] in nextOutput() }
    node.loop.cancelTimer(expiry.take())
    if !hasConnected { succeedAbsentMembers() }
    hasConnected = true
    isIntroduced = false
    pairing = nil
    redial = nil
    successor = nil
    isLocal = connection.route?.address.isLoopback ?? false
    isInMesh = greeting.isEncrypted
    listeningAddress = greeting.theirs.listeningPort == 0 ? nil : connection.route?.address
    // A dialled port is kept even if the peer names another: something may be forwarding it.
    if !connection.isDialer { listeningAddress?.port = greeting.theirs.listeningPort }
    datagrams = DatagramPath(connection: connection, greeting: greeting)
    if let token = datagrams?.ownToken { node.datagramReceivers[token] = self }
    if reconnects { node.watchNetwork() }
    announceJoinDetails()
    session.emit(peer, .connected)
    changes.wakeAll()
    connection.flush()
  }

  /// Lets go of the connection, and fails the channels that were on it.
  func detach(because error: NearbyError) -> Connection? {
    let isOwnDoing: Bool = [.closed, .protocolViolation].contains(error.code)
    loss = isOwnDoing ? error : NearbyError(.connectionLost, error.message)
    for inbox in inboxes.values { inbox.end(.failure(loss)) }
    inboxes = [:]
    machine.channels = ChannelMultiplexer(isDialer: false)
    if let token = datagrams.take()?.ownToken { node.datagramReceivers[token] = nil }
    changes.wakeAll()
    return connection.take()
  }

  /// Lets go of the connection, which sends what is queued and then `goodbye`.
  func part(saying goodbye: Goodbye, because error: NearbyError) {
    var remainder: MembershipMachine = machine
    // The copy may send messages that the original would otherwise not expect the peer to have.
    while machine.messages.nextFrame() != nil {}
    detach(because: error)?.part(saying: goodbye) { remainder.nextOutput() }
  }

  /// Ends the membership.
  func end(_ reason: NearbyError, saying goodbye: Goodbye = Goodbye(.left)) {
    guard ending == nil else { return }
    ending = reason
    part(saying: goodbye, because: reason)
    node.loop.cancelTimer(expiry.take())
    redial.take()?.cancel()
    session.remove(self, because: reason)
  }

  func connection(_ connection: Connection, didEnd error: NearbyError, goodbye: Goodbye?) {
    _ = detach(because: error)
    guard reconnects, error.code == .connectionLost else { return end(error) }
    session.emit(peer, .connecting)
    awaitReturn()
  }

  // Receiving.

  func handle(_ frame: SessionFrame) throws(WireError) {
    try machine.handle(frame)
    switch frame {
    case .message(let bytes): session.deliver(bytes, from: self, delivery: .reliable)
    case .acknowledge: changes.wakeAll()
    case .open(let id, let purpose): if let channel = makeChannel(id) { session.offer(channel, for: purpose) }
    case .credit(let id, _): inboxes[id]?.writers.wakeAll()
    case .finish(let id): inboxes[id]?.end(.success(()))
    case .close(let id):
      inboxes.removeValue(forKey: id)?.end(.success(()))
      changes.wakeAll()
    case .joinDetails(let joinDetails):
      self.joinDetails = joinDetails
      if !isIntroduced { session.mesh.introduce(self) }
      isIntroduced = true
    case .introduce(let introduction): if isInMesh { session.mesh.follow(introduction, from: self) }
    case .commit, .reveal:
      preparePairing()
      for reply in try pairing?.handle(frame) ?? [] { machine.send(reply) }
      changes.wakeAll()
    default: break
    }
  }

  func handle(record: Buffer, on channel: UInt32) throws(WireError) {
    if try machine.channels.handleRecord(size: record.count, on: channel) {
      inboxes[channel]?.deliver(record)
    }
  }

  func receive(datagram: [UInt8], header: DatagramHeader, from source: SocketAddress) {
    if let bytes = datagrams?.open(datagram, header: header, from: source) {
      session.deliver(bytes, from: self, delivery: .unreliable)
    }
  }

  // Sending.

  /// Drops `frame` if there is no connection, or the peer is not reading.
  func send(_ frame: SessionFrame) {
    guard let connection, !machine.isFlooded else { return }
    machine.send(frame)
    connection.flush()
  }

  /// Returns false if the window is full.
  func send(message: [UInt8]) -> Bool {
    defer { connection?.flush() }
    return machine.messages.send(message)
  }

  /// Without UDP the message goes in the stream, and is lost if the stream has no room for it.
  func send(datagram: [UInt8]) {
    if let datagrams {
      datagrams.send(datagram, through: node.ports)
    } else if connection != nil {
      _ = send(message: datagram)
    }
  }

  /// Nil when too many are open.
  func open(_ purpose: ChannelPurpose) -> Channel? {
    defer { connection?.flush() }
    return machine.channels.open(purpose).flatMap(makeChannel)
  }

  /// Returns the connection that the code will belong to, or nil while there is none.
  func beginPairing() throws(NearbyError) -> Connection? {
    if ending != nil { throw loss }
    guard let connection else { return nil }
    preparePairing()
    let nonce: [UInt8] = (0..<PairingExchange.valueSize).map { _ in .random(in: 0 ... .max) }
    for frame in pairing?.begin(nonce: nonce) ?? [] { send(frame) }
    return connection
  }

  private func preparePairing() {
    guard pairing == nil, let connection,
      let secret = connection.exportedSecret(label: "EXPORTER-nearby-pairing", count: 32)
    else { return }
    pairing = PairingExchange(isDialer: connection.isDialer, secret: secret, digest: sha256)
  }

  private func makeChannel(_ id: UInt32) -> Channel? {
    guard let connection else { return nil }
    let inbox = ChannelInbox()
    inboxes[id] = inbox
    return Channel(id: id, membership: self, connection: connection, inbox: inbox)
  }

  /// A writer woken sooner would only wait for the lock, and then again for room.
  func connectionDidFlush() { while let id = drained.popLast() { inboxes[id]?.writers.wakeAll() } }

  private func nextOutput() -> MembershipMachine.Output? {
    let output: MembershipMachine.Output? = machine.nextOutput()
    if case .record(_, let id) = output, !machine.channels.hasQueuedRecords(on: id) { drained.append(id) }
    return output
  }

  // Addresses.

  /// Tells the peer where this node listens, if a reconnection or an introduction may need that.
  func announceJoinDetails() {
    guard connection != nil, session.mesh.joinKey != 0 || (reconnects && !isDialer) else { return }
    let endpoints: [Endpoint] = node.ports.listening.map(node.interfaces.endpoints) ?? []
    send(.joinDetails(JoinDetails(joinKey: isInMesh ? session.mesh.joinKey : 0, endpoints: endpoints)))
  }

  /// How another member can join the peer, if the peer wants that.
  var introduction: Introduction? {
    guard isInMesh, var joinDetails, joinDetails.joinKey != 0, let token = peer.session else { return nil }
    if let seen = listeningAddress {
      joinDetails.endpoints.insert(Endpoint(ip: seen.ip, port: seen.port), at: 0)
    }
    return Introduction(id: peer.id.bytes, session: token, joinDetails: joinDetails)
  }

  /// The addresses that the peer named. Another machine has no business pointing at this one's loopback.
  func addresses(from endpoints: [Endpoint]) -> [Address] {
    endpoints.compactMap(SocketAddress.init).filter {
      isLocal || !($0.isLoopback || $0.ip.allSatisfy { $0 == 0 })
    }.map(Address.init)
  }
}
