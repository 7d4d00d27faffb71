import NearbyPlatform
import NearbyWire

/// One TLS connection: its handshake, its frames in both directions, its heartbeat and its parting.
///
/// Sending never ends the connection on the spot, so an owner is never called back from within its own call.
/// Invariant behind `@unchecked Sendable`: see `NodeCore`.
final class Connection: @unchecked Sendable {
  typealias Source = () -> MembershipMachine.Output?

  private enum Phase { case securing, open, parting, closed }

  /// The other end.
  let address: Address
  /// Nil on a `Medium`.
  let route: Route?
  let isDialer: Bool
  var owner: (any ConnectionOwner)?
  /// What error messages call the peer.
  var label: String
  private(set) var certificates: [Certificate] = []
  private(set) var peerID: PeerID?
  private(set) var isMember: Bool = false
  private(set) var lastHeard: Deadline = .now

  private let core: NodeCore
  private let began: Deadline = .now
  private var phase: Phase = .securing
  private(set) var socket: Socket?
  /// Made when the first bytes come, so that an idle stranger costs no TLS state.
  private var frames: FrameSocket?
  private var urgent: [SessionFrame] = []
  private var source: Source?
  private var lastWords: Goodbye?
  private var canSend: Bool = true
  /// Set while some thread is at work in `frames`. One at a time in each direction keeps the order.
  private var isReceiving: Bool = false
  private var isSending: Bool = false
  /// Whether `frames` holds bytes that it has not yet tried to send.
  private var hasUntriedOutput: Bool = false
  /// What is left of this turn at sending.
  private var budget: Int = NearbyLimits.writeBudget
  private var watch: EventLoop.Token = 0
  private var deadline: EventLoop.Token?
  private var ticker: EventLoop.Token?
  private var heartbeat = Heartbeat()
  private var unsentLimit = UnsentLimit()
  private var congestedSince: Deadline?
  private var pastCongestion: Duration = .zero

  init(adopting stream: ConnectedStream, isDialer: Bool, core: NodeCore) throws(SystemError) {
    socket = stream.socket
    address = stream.address
    route = stream.route
    self.isDialer = isDialer
    self.core = core
    label = address.description
    watch = try core.loop.watch(stream.socket.descriptor, for: isDialer ? .writable : .readable) { [self] in
      serve($0)
    }
    core.register(self)
    setDeadline(NearbyLimits.handshakeTime)
  }

  var hasSpoken: Bool { frames != nil }
  var isOpen: Bool { phase == .open }
  var isParting: Bool { phase == .parting }
  var congestedTime: Duration { pastCongestion + (congestedSince.map { .now - $0 } ?? .zero) }

  /// Aborts the connection after `limit`. Nil takes the limit away.
  func setDeadline(_ limit: Duration?) {
    core.loop.cancelTimer(deadline)
    deadline = limit.map { limit in
      core.loop.schedule(after: limit) { [self] in
        abort(NearbyError(.timedOut, "\(label) did not answer in time."))
      }
    }
  }

  func exportedSecret(label: String, count: Int) -> [UInt8]? {
    frames?.exportedSecret(label: label, count: count)
  }

  /// From now on the peer may send large frames, and `source` supplies whatever `flush` can send.
  func becomeMember(isEncrypted: Bool, source: @escaping Source) {
    self.source = source
    isMember = true
    frames?.admit(allowingPlain: !isEncrypted)
    socket?.limitUnsent(to: UnsentLimit.bounds.lowerBound)
    setDeadline(nil)
    core.pending.forget(self)
    if !isEncrypted { queue(.plain) }
  }

  /// Puts `frame` ahead of anything that the source has yet to supply. It leaves with the next `flush`.
  func queue(_ frame: SessionFrame) {
    core.loop.assertLocked()
    if phase == .open { urgent.append(frame) }
  }

  /// Sends what the socket will take, up to one turn's worth, as soon as this thread lets go of the loop's lock.
  /// The loop sends the rest.
  func flush() {
    core.loop.assertLocked()
    guard !isSending else { return }
    budget = NearbyLimits.writeBudget
    if congestedSince != nil { hasUntriedOutput = true }
    continueTurn()
  }

  /// Sends what `remainder` supplies and then `goodbye`, and waits for the peer to hang up: closing earlier
  /// could reset the connection and take unsent bytes with it. The owner hears nothing more.
  func part(saying goodbye: Goodbye, after remainder: Source? = nil) {
    owner = nil
    if phase == .securing { close() }
    guard phase == .open else { return }
    phase = .parting
    source = remainder
    lastWords = goodbye
    core.loop.cancelTimer(ticker)
    setDeadline(NearbyLimits.partingTime)
    flush()
  }

  /// Closes at once and tells the owner.
  func abort(_ error: NearbyError, goodbye: Goodbye? = nil) {
    let owner: (any ConnectionOwner)? = owner
    close()
    owner?.connection(self, didEnd: error, goodbye: goodbye)
  }

  /// Closes at once and tells nobody.
  func close() {
    guard phase != .closed else { return }
    phase = .closed
    noteCongestion(false)
    core.loop.unwatch(watch)
    core.loop.cancelTimer(deadline)
    core.loop.cancelTimer(ticker)
    owner = nil
    source = nil
    frames = nil
    socket = nil
    core.forget(self)
  }

  private func serve(_ readiness: EventLoop.Readiness) {
    guard readiness.contains(.readable) || phase == .securing, !isReceiving, let socket else {
      flush()
      return updateInterest()
    }
    lastHeard = .now
    do {
      guard phase != .parting else {
        return try socket.receive(into: Buffer(capacity: NearbyLimits.writeBatch)) == 0 ? close() : flush()
      }
      frames = try frames ?? FrameSocket(socket, stream: core.tls.stream(isClient: isDialer))
      heartbeat.noteReceived()
      receive(fromSocket: true)
    } catch {
      fail(error)
    }
  }

  /// A direction in which a thread is at work is not watched, or the loop would spin.
  private func updateInterest() {
    var interest: EventLoop.Readiness = isReceiving ? [] : .readable
    if hasMoreToSend, !isSending { interest.insert(.writable) }
    core.loop.setInterest(interest, of: watch)
  }

  private func fail(_ error: any Error) {
    guard let error = error as? WireError else {
      return abort(NearbyError(.connectionLost, "lost the connection to \(label): \(error)."))
    }
    let owner: (any ConnectionOwner)? = owner
    part(saying: Goodbye(.protocolViolation, error.description))
    close()
    owner?.connection(
      self, didEnd: NearbyError(.protocolViolation, "cannot talk to \(label): \(error)."), goodbye: nil)
  }

  // MARK: Receiving

  private func receive(fromSocket: Bool) {
    guard let frames else { return }
    isReceiving = true
    core.loop.whileUnlocked {
      frames.receive(fromSocket: fromSocket)
    } then: { [self] intake in
      isReceiving = false
      do { try take(intake) } catch { return fail(error) }
      if intake.hasMore, phase == .open { return receive(fromSocket: false) }
      flush()
      updateInterest()
    }
  }

  private func take(_ intake: FrameSocket.Intake) throws {
    if intake.hasOutput, congestedSince == nil { hasUntriedOutput = true }
    if let chain = intake.certificates, phase == .securing {
      certificates = chain
      peerID = chain.first.map(PeerID.init(of:))
      phase = .open
      scheduleTick()
      owner?.connectionIsSecure(self)
    }
    for input in intake.inputs where phase == .open {
      switch input {
      case .record(let record, let channel): try owner?.handle(record: record, on: channel)
      case .frame(.goodbye(let goodbye)): abort(NearbyError(goodbye, from: label), goodbye: goodbye)
      case .frame(let frame): try owner?.handle(frame)
      }
    }
    guard phase == .open || phase == .securing else { return }
    if let failure = intake.failure { throw failure }
    if intake.isAtEnd { abort(NearbyError(.connectionLost, "\(label) closed the connection.")) }
  }

  // MARK: Sending

  private var hasMoreToSend: Bool { canSend && (congestedSince != nil || budget <= 0) }

  private func continueTurn() {
    guard let frames else { return }
    let outputs: [FrameSocket.Output] = canSend && !hasMoreToSend ? gather() : []
    guard exchange(&hasUntriedOutput, with: false) || !outputs.isEmpty, canSend else { return endTurn() }
    isSending = true
    core.loop.whileUnlocked {
      frames.send(outputs)
    } then: { [self] departure in
      // After a failure, what the peer sent before it went is still worth reading, and reading finds the end.
      isSending = false
      canSend = departure != .broken
      noteCongestion(departure == .congested && phase != .closed)
      continueTurn()
    }
  }

  private func endTurn() {
    if let limit = unsentLimit.noteSent(NearbyLimits.writeBudget - budget, now: .now - began) {
      socket?.limitUnsent(to: limit)
    }
    updateInterest()
    owner?.connectionDidFlush()
    guard phase == .parting, canSend, !hasMoreToSend else { return }
    canSend = false
    socket?.finishSending()
  }

  /// About one system call's worth.
  private func gather() -> [FrameSocket.Output] {
    var outputs: [FrameSocket.Output] = exchange(&urgent, with: []).map { FrameSocket.Output(.frame($0)) }
    let floor: Int = budget - NearbyLimits.writeBatch
    while budget > floor, let next = source?() ?? lastWords.take().map({ .frame(.goodbye($0)) }) {
      let output = FrameSocket.Output(next)
      outputs.append(output)
      budget -= output.size
      heartbeat.noteSent()
    }
    return outputs
  }

  private func noteCongestion(_ isCongested: Bool) {
    guard isCongested != (congestedSince != nil) else { return }
    pastCongestion = congestedTime
    congestedSince = isCongested ? .now : nil
  }

  // MARK: Heartbeat

  private func scheduleTick() {
    ticker = core.loop.schedule(after: SessionLimits.heartbeatInterval) { [self] in
      let action: Heartbeat.Action = heartbeat.tick()
      guard action != .giveUp else {
        return abort(NearbyError(.connectionLost, "\(label) stopped answering."))
      }
      scheduleTick()
      guard action == .sendPing, congestedSince == nil else { return }
      queue(.ping)
      flush()
    }
  }
}
