import NearbyPlatform
import NearbyWire

/// One TCP connection: its handshake, its frames in both directions, its heartbeat and its parting.
///
/// Sending never ends the connection on the spot, so an owner is never called back from within its own call.
/// Invariant behind `@unchecked Sendable`: see `NodeCore`.
final class Connection: @unchecked Sendable {
  typealias Source = () -> LinkMachine.Output?

  private enum Phase { case securing, open, parting, closed }

  let route: Route
  let isDialer: Bool
  var owner: (any ConnectionOwner)?
  /// What error messages call the peer.
  var label: String
  private(set) var certificates: [Certificate] = []
  private(set) var peerID: PeerID?
  private(set) var isMember: Bool = false

  private let core: NodeCore
  private let began: Deadline = .now
  private var phase: Phase = .securing
  private var socket: Socket?
  /// Made when the first bytes come, so that an idle stranger costs no TLS state.
  private var stream: TLSStream?
  private var reader: FrameReader = FrameReader()
  private var source: Source?
  private var lastWords: Goodbye?
  private var allowsPlain: Bool = false
  private var canSend: Bool = true
  private var watch: EventLoop.Token = 0
  private var deadline: EventLoop.Token?
  private var ticker: EventLoop.Token?
  private var heartbeat: Heartbeat = Heartbeat()
  private var unsentLimit: UnsentLimit = UnsentLimit()
  private var congestedSince: Deadline?
  private var pastCongestion: Duration = .zero

  /// `socket` must be connected.
  init(_ socket: Socket, route: Route, isDialer: Bool, core: NodeCore) throws(SystemError) {
    self.socket = socket
    self.route = route
    self.isDialer = isDialer
    self.core = core
    label = Address(route.address).description
    watch = try core.loop.watch(socket.descriptor, for: isDialer ? .writable : .readable) { [self] in
      serve($0)
    }
    core.register(self)
    setDeadline(NearbyLimits.handshakeTime)
  }

  var hasSpoken: Bool { stream != nil }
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
    try? stream?.exportedSecret(label: label, count: count)
  }

  /// From now on the peer may send large frames, and `source` supplies whatever `flush` can send.
  func becomeMember(isEncrypted: Bool, source: @escaping Source) {
    self.source = source
    isMember = true
    stream?.receivesInBulk = true
    socket?.limitUnsent(to: UnsentLimit.bounds.lowerBound)
    setDeadline(nil)
    core.pending.forget(self)
    guard !isEncrypted else { return }
    allowsPlain = true
    queue(.plain)
    stream?.writesPlain = true
  }

  /// Puts `frame` ahead of anything that the source has yet to supply. It leaves with the next `flush`.
  func queue(_ frame: SessionFrame) {
    core.loop.assertLocked()
    if phase == .open { _ = write(.frame(frame)) }
  }

  /// Sends what the socket will take, up to one turn's worth. The loop sends the rest.
  func flush() {
    core.loop.assertLocked()
    guard let stream, let socket, canSend else { return }
    var budget: Int = NearbyLimits.writeBudget
    do {
      try stream.flush(to: socket)
      while !stream.hasOutput, budget > 0 {
        let size: Int = gather()
        if size == 0 { break }
        budget -= size
        try stream.flush(to: socket)
      }
    } catch {
      // What the peer sent before it went is still worth reading, and reading finds the end.
      canSend = false
    }
    if let limit = unsentLimit.noteSent(NearbyLimits.writeBudget - budget, now: .now - began) {
      socket.limitUnsent(to: limit)
    }
    noteCongestion(canSend && stream.hasOutput)
    let hasMore: Bool = canSend && (stream.hasOutput || budget <= 0)
    core.loop.setInterest(hasMore ? [.readable, .writable] : .readable, of: watch)
    owner?.connectionDidFlush()
    guard phase == .parting, !hasMore else { return }
    canSend = false
    socket.finishSending()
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
    (owner, source, stream, socket) = (nil, nil, nil, nil)
    reader = FrameReader()
    core.forget(self)
  }

  private func serve(_ readiness: EventLoop.Readiness) {
    do {
      if readiness.contains(.readable) || phase == .securing { try receive() }
      flush()
    } catch let error as WireError {
      let owner: (any ConnectionOwner)? = owner
      part(saying: Goodbye(.protocolViolation, error.description))
      close()
      owner?.connection(
        self, didEnd: NearbyError(.protocolViolation, "cannot talk to \(label): \(error)."), goodbye: nil)
    } catch {
      // A failed handshake leaves an alert that tells the other side why.
      if let socket { try? stream?.flush(to: socket) }
      abort(NearbyError(.connectionLost, "lost the connection to \(label): \(error)."))
    }
  }

  private func receive() throws {
    guard let socket else { return }
    guard phase != .parting else {
      if try socket.receive(into: Buffer(capacity: NearbyLimits.writeBatch)) == 0 { close() }
      return
    }
    let stream: TLSStream = try stream ?? core.tls.stream(isClient: isDialer)
    self.stream = stream
    guard try stream.fill(from: socket) else {
      return abort(NearbyError(.connectionLost, "\(label) closed the connection."))
    }
    heartbeat.noteReceived()
    if phase == .securing {
      guard try stream.handshake() else { return }
      certificates = stream.peerCertificates
      peerID = certificates.first.map(PeerID.init(of:))
      phase = .open
      scheduleTick()
      owner?.connectionIsSecure(self)
    }
    while phase == .open, let input = try reader.next(from: stream, isMember: isMember) {
      switch input {
      case .record(let record, let channel): try owner?.handle(record: record, on: channel)
      case .frame(.ping): break
      case .frame(.goodbye(let goodbye)): abort(NearbyError(goodbye, from: label), goodbye: goodbye)
      case .frame(.plain):
        guard allowsPlain else { throw WireError("it stopped encrypting without agreement") }
        stream.readsPlain = true
      case .frame(let frame): try owner?.handle(frame)
      }
    }
  }

  /// Encrypts about one system call's worth, and returns its size.
  private func gather() -> Int {
    var size: Int = 0
    while size < NearbyLimits.writeBatch,
      let output = source?() ?? lastWords.take().map({ .frame(.goodbye($0)) })
    {
      size += write(output)
      heartbeat.noteSent()
    }
    return size
  }

  private func write(_ output: LinkMachine.Output) -> Int {
    let (head, body): ([UInt8], Buffer?) =
      switch output {
      case .frame(let frame): (frame.encoded, nil)
      case .record(let record, let channel):
        (
          FrameHeader.encoded(.record, length: (record as? Buffer)?.count ?? 0, channel: channel),
          record as? Buffer
        )
      }
    // Going on after a frame that failed would leave a hole in the stream.
    if canSend, (try? stream?.write(head, body)) == nil { canSend = false }
    return head.count + (body?.count ?? 0)
  }

  private func noteCongestion(_ isCongested: Bool) {
    guard isCongested != (congestedSince != nil) else { return }
    pastCongestion = congestedTime
    congestedSince = isCongested ? .now : nil
  }

  private func scheduleTick() {
    ticker = core.loop.schedule(after: SessionLimits.heartbeatInterval) { [self] in
      let action: Heartbeat.Action = heartbeat.tick()
      guard action != .giveUp else {
        return abort(NearbyError(.connectionLost, "\(label) stopped answering."))
      }
      scheduleTick()
      guard action == .sendPing, stream?.hasOutput == false else { return }
      queue(.ping)
      flush()
    }
  }
}
