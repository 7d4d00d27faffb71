import NearbyPlatform
import NearbyWire

/// One peer's place in a session. It uses one connection at a time, and can outlast a lost connection.
///
/// `SessionCore` owns it. Reliable messages continue across connections, but channels, pairing and datagram
/// keys start afresh with each.
///
/// Invariant behind `@unchecked Sendable`: mutable state is touched only under the loop's lock.
final class Membership: ConnectionOwner, @unchecked Sendable {
  let session: SessionCore
  let peer: Peer
  /// The `Hello.instance` of the peer's node, which identifies its process.
  let instance: UInt64
  let isStranger: Bool
  /// The tasks to wake when the connection comes or goes, the peer acknowledges messages or closes a channel,
  /// or pairing advances.
  let changes = WaitList()

  /// The random number that the dialling side gave the membership, by which a reconnection names it.
  var id: UInt64 = 0
  var reconnects: Bool = false
  /// If both sides invited each other at once, the `id` in the request that lost to this membership.
  /// Otherwise it is 0.
  var supersedes: UInt64 = 0
  /// The plan by which this side dialled the peer, for dialling again. It is nil on the accepting side.
  var dialled: OutgoingRequest.Plan?
  /// The number of the latest reconnection attempt. The accepting side refuses a request with no higher
  /// number.
  var resumeAttempt: UInt64 = 0
  var expiry: EventLoop.Token?
  var redial: Task<Void, Never>?
  /// A membership with the same key that joined while this one was disconnected. The peer has most likely
  /// restarted, but processes can share a key. So this membership still awaits its reconnection, and only new
  /// channels go to the successor.
  weak var successor: Membership?
  var machine = MembershipMachine()
  var inboxes: [UInt32: ChannelInbox] = [:]

  private(set) var connection: Connection?
  private(set) var listeningAddress: SocketAddress?
  private(set) var joinDetails: JoinDetails?
  private(set) var pairing: PairingExchange?
  private(set) var hasConnected: Bool = false
  /// The reason that the membership ended, or nil while it lasts.
  private(set) var ending: NearbyError?
  /// The error to throw to tasks that were using the previous connection.
  private(set) var loss: NearbyError = .sessionClosed
  private(set) var datagrams: DatagramPath?
  /// The channels whose send queues became empty in the current turn of sending.
  private var drainedChannels: [UInt32] = []
  private var isIntroduced: Bool = false
  private var isOverLoopback: Bool = false
  /// Whether introductions may use the connection, which requires encryption. A join key admits its holder
  /// without an invitation, so it must not be sent where others can read it.
  private var isInMesh: Bool = false

  init(session: SessionCore, peer: Peer, instance: UInt64) {
    self.session = session
    self.peer = peer
    self.instance = instance
    isStranger = session.node.configuration.isStranger(peer.id)
  }

  var node: NodeCore { session.node }
  var isDialer: Bool { dialled != nil }

  /// The outcome for a request that led to this membership: the peer, or the error if the membership ended.
  var joinResult: Result<Peer, NearbyError> {
    if let error = ending { return .failure(error) }
    return .success(peer)
  }

  // MARK: Connections

  /// Starts to use `connection`, or closes it if the membership has ended. `peerReceived` is the number of
  /// reliable messages that the peer has received, and later messages are sent again. An impossible number
  /// ends the membership.
  func attach(_ connection: Connection, greeting: Greeting, peerReceived: UInt64) {
    guard ending == nil else {
      connection.closeGracefully(saying: Goodbye(.left))
      return
    }
    do {
      try machine.attach(isDialer: connection.isDialer, peerReceived: peerReceived)
    } catch {
      connection.closeGracefully(saying: Goodbye(.protocolViolation, error.description))
      end(NearbyError(.protocolViolation, "cannot talk to \(peer): \(error)."))
      return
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
    isOverLoopback = connection.route?.address.isLoopback ?? false
    isInMesh = greeting.isEncrypted
    listeningAddress = greeting.theirs.listeningPort == 0 ? nil : connection.route?.address
    // The dialling side keeps the port that it dialled even if the peer names another, since a router may be
    // forwarding that port.
    if !connection.isDialer { listeningAddress?.port = greeting.theirs.listeningPort }
    datagrams = DatagramPath(connection: connection, greeting: greeting)
    if let token = datagrams?.ownToken { node.datagramReceivers[token] = self }
    if reconnects { node.watchNetwork() }
    announceJoinDetails()
    session.emit(peer, .connected)
    changes.wakeAll()
    connection.flush()
  }

  /// Stops using the connection and fails its channels. Returns the connection without closing it.
  func detach(because error: NearbyError) -> Connection? {
    let keepsCode: Bool = [.closed, .protocolViolation].contains(error.code)
    loss = keepsCode ? error : NearbyError(.connectionLost, error.message)
    for inbox in inboxes.values { inbox.end(.failure(loss)) }
    inboxes = [:]
    machine.channels = ChannelMultiplexer(isDialer: false)
    if let token = datagrams.take()?.ownToken { node.datagramReceivers[token] = nil }
    changes.wakeAll()
    return connection.take()
  }

  /// Detaches the connection, which then sends what is queued, sends `goodbye` and closes.
  func closeGracefully(saying goodbye: Goodbye, because error: NearbyError) {
    var remainder: MembershipMachine = machine
    // The copy may send every queued message. They are marked as sent here too, so that the peer's count of
    // received messages is valid after a reconnection.
    while machine.messages.nextFrame() != nil {}
    detach(because: error)?.closeGracefully(saying: goodbye) { remainder.nextOutput() }
  }

  /// Ends the membership permanently: closes its connection with `goodbye` and removes it from the session.
  func end(_ reason: NearbyError, saying goodbye: Goodbye = Goodbye(.left)) {
    guard ending == nil else { return }
    ending = reason
    closeGracefully(saying: goodbye, because: reason)
    node.loop.cancelTimer(expiry.take())
    redial.take()?.cancel()
    session.remove(self, because: reason)
  }

  func connection(_ connection: Connection, didEnd error: NearbyError, goodbye: Goodbye?) {
    _ = detach(because: error)
    guard reconnects, error.code == .connectionLost else {
      end(error)
      return
    }
    session.emit(peer, .connecting)
    awaitReturn()
  }

  // MARK: Receiving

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

  // MARK: Sending

  /// Sends a control frame. The frame is discarded if there is no connection or the peer is not reading.
  func send(_ frame: SessionFrame) {
    guard let connection, !machine.isFlooded else { return }
    machine.send(frame)
    connection.flush()
  }

  /// Queues a reliable message, even while the peer is disconnected. Returns false, without queueing it, if
  /// too many earlier messages are unacknowledged.
  func send(message: [UInt8]) -> Bool {
    defer { connection?.flush() }
    return machine.messages.send(message)
  }

  /// Sends an unreliable message, or discards it while the peer is disconnected. On a connection without UDP
  /// it is sent as a reliable message, or discarded if too many of those are unacknowledged.
  func send(datagram: [UInt8]) {
    if let datagrams {
      datagrams.send(datagram, through: node.ports)
    } else if connection != nil {
      _ = send(message: datagram)
    }
  }

  /// Opens a channel to the peer. Returns nil if too many channels are open or there is no connection.
  func open(_ purpose: ChannelPurpose) -> Channel? {
    defer { connection?.flush() }
    return machine.channels.open(purpose).flatMap(makeChannel)
  }

  /// Starts this side's part of the pairing exchange. Returns the connection that the code will belong to, or
  /// nil while the peer is disconnected. Throws if the membership has ended.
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

  /// Wakes the writers of the channels whose send queues the connection has just emptied. A writer that was
  /// woken while the connection was still sending would only wait for the lock, and then again for room.
  func connectionDidFlush() {
    while let id = drainedChannels.popLast() { inboxes[id]?.writers.wakeAll() }
  }

  private func nextOutput() -> MembershipMachine.Output? {
    let output: MembershipMachine.Output? = machine.nextOutput()
    if case .record(_, let id) = output, !machine.channels.hasQueuedRecords(on: id) {
      drainedChannels.append(id)
    }
    return output
  }

  // MARK: Addresses

  /// Sends the peer this node's listening addresses, if a reconnection or an introduction may need them.
  func announceJoinDetails() {
    guard connection != nil, session.mesh.joinKey != 0 || (reconnects && !isDialer) else { return }
    let endpoints: [Endpoint] = node.ports.listening.map(node.interfaces.endpoints) ?? []
    send(.joinDetails(JoinDetails(joinKey: isInMesh ? session.mesh.joinKey : 0, endpoints: endpoints)))
  }

  /// The details with which another member can join the peer, or nil if the peer takes no part in the mesh.
  var introduction: Introduction? {
    guard isInMesh, var joinDetails, joinDetails.joinKey != 0, let token = peer.session else { return nil }
    if let seen = listeningAddress {
      joinDetails.endpoints.insert(Endpoint(ip: seen.ip, port: seen.port), at: 0)
    }
    return Introduction(id: peer.id.bytes, session: token, joinDetails: joinDetails)
  }

  /// Converts endpoints that the peer sent into addresses. Loopback and all-zero addresses are removed unless
  /// the peer is connected over loopback, so that a remote peer cannot make this node dial its own machine.
  func addresses(from endpoints: [Endpoint]) -> [Address] {
    endpoints.compactMap(SocketAddress.init).filter { address in
      let leadsToThisMachine: Bool = address.isLoopback || address.ip.allSatisfy { $0 == 0 }
      return isOverLoopback || !leadsToThisMachine
    }.map(Address.init)
  }
}
