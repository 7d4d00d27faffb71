import NearbyPlatform
import NearbyWire

/// One TLS connection: its handshake, its frames in both directions, its heartbeat and its closing.
///
/// A connection reports to one `ConnectionOwner` at a time. Sending never ends the connection synchronously,
/// so an owner is never called back from within its own call.
///
/// Invariant behind `@unchecked Sendable`: mutable state is touched only under the loop's lock.
final class Connection: @unchecked Sendable {
  /// A function that returns the next frame or record to send, or nil if none is queued.
  typealias Source = () -> MembershipMachine.Output?

  private enum Phase { case securing, open, closing, closed }

  /// The address of the other end.
  let address: Address
  /// The IP route to the other end, or nil on a `Medium`.
  let route: Route?
  let isDialer: Bool
  var owner: (any ConnectionOwner)?
  /// The peer's name in error messages. It is the address until the peer's hello has arrived.
  var label: String
  private(set) var certificates: [Certificate] = []
  private(set) var peerID: PeerID?
  /// Whether the peer has joined a session over this connection.
  private(set) var isMember: Bool = false
  private(set) var lastHeard: Deadline = .now

  private let core: NodeCore
  private let began: Deadline = .now
  private var phase: Phase = .securing
  private(set) var socket: Socket?
  /// The TLS and framing state. It is made on first use, so that an idle incoming connection costs none.
  private var frames: FrameSocket?
  /// The frames to send ahead of anything from `source`.
  private var urgent: [SessionFrame] = []
  private var source: Source?
  private var pendingGoodbye: Goodbye?
  private var canSend: Bool = true
  /// Whether a thread is receiving from `frames`. Only one thread at a time works in each direction, which
  /// keeps frames in order.
  private var isReceiving: Bool = false
  private var isSending: Bool = false
  /// Whether `frames` holds bytes that it has not yet tried to write to the socket.
  private var hasUntriedOutput: Bool = false
  /// The bytes that may still be sent in this turn, before other connections get theirs.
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
  var isClosing: Bool { phase == .closing }
  /// The total time for which the socket has been too full to take all output.
  var congestedTime: Duration { pastCongestion + (congestedSince.map { .now - $0 } ?? .zero) }

  /// Makes the connection fail with `.timedOut` after `limit`, in place of any earlier deadline. Nil removes
  /// the deadline.
  func setDeadline(_ limit: Duration?) {
    core.loop.cancelTimer(deadline)
    deadline = limit.map { limit in
      core.loop.schedule(after: limit) { [self] in
        fail(NearbyError(.timedOut, "\(label) did not answer in time."))
      }
    }
  }

  func exportedSecret(label: String, count: Int) -> [UInt8]? {
    frames?.exportedSecret(label: label, count: count)
  }

  /// Marks the peer as a member of a session, which allows it to send large frames. `flush` then takes its
  /// output from `source`.
  func becomeMember(isEncrypted: Bool, source: @escaping Source) {
    self.source = source
    isMember = true
    frames?.admit(allowingPlain: !isEncrypted)
    socket?.limitUnsent(to: UnsentLimit.bounds.lowerBound)
    setDeadline(nil)
    core.pending.forget(self)
    if !isEncrypted { queue(.plain) }
  }

  /// Queues `frame` ahead of anything that the source has yet to supply. The next `flush` sends it.
  func queue(_ frame: SessionFrame) {
    core.loop.assertLocked()
    if phase == .open { urgent.append(frame) }
  }

  /// Sends what the socket will take, up to `NearbyLimits.writeBudget`, as soon as this thread releases the
  /// loop's lock. The event loop sends the rest.
  func flush() {
    core.loop.assertLocked()
    guard !isSending else { return }
    budget = NearbyLimits.writeBudget
    if congestedSince != nil { hasUntriedOutput = true }
    continueTurn()
  }

  /// Sends what `remainder` supplies and then `goodbye`, and closes once the peer has closed its end. Closing
  /// earlier could reset the connection and lose unsent bytes. The owner gets no further calls.
  func closeGracefully(saying goodbye: Goodbye, after remainder: Source? = nil) {
    owner = nil
    if phase == .securing { close() }
    guard phase == .open else { return }
    phase = .closing
    source = remainder
    pendingGoodbye = goodbye
    core.loop.cancelTimer(ticker)
    setDeadline(NearbyLimits.closingTime)
    flush()
  }

  /// Closes the connection at once, and reports `error` to the owner.
  func fail(_ error: NearbyError, goodbye: Goodbye? = nil) {
    let owner: (any ConnectionOwner)? = owner
    close()
    owner?.connection(self, didEnd: error, goodbye: goodbye)
  }

  /// Closes the connection at once, without calling the owner.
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
      updateInterest()
      return
    }
    lastHeard = .now
    do {
      guard phase != .closing else {
        // After the goodbye, input is read only to notice when the peer closes its end.
        let count: Int? = try socket.receive(into: Buffer(capacity: NearbyLimits.writeBatch))
        if count == 0 { close() } else { flush() }
        return
      }
      frames = try frames ?? FrameSocket(socket, stream: core.tls.stream(isClient: isDialer))
      heartbeat.noteReceived()
      receive(fromSocket: true)
    } catch {
      handleFailure(error)
    }
  }

  /// Sets which socket events the loop waits for. A direction in which a thread is working is left out,
  /// because the loop would otherwise spin.
  private func updateInterest() {
    var interest: EventLoop.Readiness = isReceiving ? [] : .readable
    if hasMoreToSend, !isSending { interest.insert(.writable) }
    core.loop.setInterest(interest, of: watch)
  }

  /// Ends the connection after an error in receiving. A `WireError` is reported as a protocol violation, and
  /// any other error as a lost connection.
  private func handleFailure(_ error: any Error) {
    guard let error = error as? WireError else {
      fail(NearbyError(.connectionLost, "lost the connection to \(label): \(error)."))
      return
    }
    let owner: (any ConnectionOwner)? = owner
    closeGracefully(saying: Goodbye(.protocolViolation, error.description))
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
    } then: { [self] result in
      isReceiving = false
      do {
        try process(result)
      } catch {
        handleFailure(error)
        return
      }
      if result.hasMore, phase == .open {
        receive(fromSocket: false)
        return
      }
      flush()
      updateInterest()
    }
  }

  private func process(_ result: FrameSocket.ReceiveResult) throws {
    if result.hasOutput, congestedSince == nil { hasUntriedOutput = true }
    if let chain = result.certificates, phase == .securing {
      certificates = chain
      peerID = chain.first.map(PeerID.init(of:))
      phase = .open
      scheduleTick()
      owner?.connectionIsSecure(self)
    }
    for input in result.inputs where phase == .open {
      switch input {
      case .record(let record, let channel): try owner?.handle(record: record, on: channel)
      case .frame(.goodbye(let goodbye)): fail(NearbyError(goodbye, from: label), goodbye: goodbye)
      case .frame(let frame): try owner?.handle(frame)
      }
    }
    guard phase == .open || phase == .securing else { return }
    if let failure = result.failure { throw failure }
    if result.isAtEnd { fail(NearbyError(.connectionLost, "\(label) closed the connection.")) }
  }

  // MARK: Sending

  private var hasMoreToSend: Bool { canSend && (congestedSince != nil || budget <= 0) }

  private func continueTurn() {
    guard let frames else { return }
    let outputs: [FrameSocket.Output] = canSend && !hasMoreToSend ? gather() : []
    let hasOutput: Bool = exchange(&hasUntriedOutput, with: false) || !outputs.isEmpty
    guard hasOutput, canSend else {
      endTurn()
      return
    }
    isSending = true
    core.loop.whileUnlocked {
      frames.send(outputs)
    } then: { [self] result in
      // A failed send does not close the connection. What the peer sent earlier is still worth reading, and
      // the read then finds the end of the stream.
      isSending = false
      canSend = result != .broken
      noteCongestion(result == .congested && phase != .closed)
      continueTurn()
    }
  }

  private func endTurn() {
    if let limit = unsentLimit.noteSent(NearbyLimits.writeBudget - budget, now: .now - began) {
      socket?.limitUnsent(to: limit)
    }
    updateInterest()
    owner?.connectionDidFlush()
    guard phase == .closing, canSend, !hasMoreToSend else { return }
    canSend = false
    socket?.finishSending()
  }

  /// Collects the urgent frames and about one system call's worth of other output.
  private func gather() -> [FrameSocket.Output] {
    var outputs: [FrameSocket.Output] = exchange(&urgent, with: []).map { FrameSocket.Output(.frame($0)) }
    let floor: Int = budget - NearbyLimits.writeBatch
    while budget > floor, let next = source?() ?? pendingGoodbye.take().map({ .frame(.goodbye($0)) }) {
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
        fail(NearbyError(.connectionLost, "\(label) stopped answering."))
        return
      }
      scheduleTick()
      guard action == .sendPing, congestedSince == nil else { return }
      queue(.ping)
      flush()
    }
  }
}
