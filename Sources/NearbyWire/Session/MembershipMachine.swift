/// The protocol state of one membership, with no I/O. `Membership` feeds it frames with `handle`, and drains
/// it with `nextOutput`.
///
/// Reliable messages continue from one connection to the next. Channels end with their connection.
package struct MembershipMachine {
  package enum Output {
    case frame(SessionFrame)
    case record(ChannelMultiplexer.Record, channel: UInt32)
  }

  package var messages = MessageLedger()
  package var channels = ChannelMultiplexer(isDialer: false)
  private var control = Queue<SessionFrame>()

  package init() {}

  /// Resets the state for a new connection, on which the peer has reported receiving `peerReceived` messages.
  package mutating func attach(isDialer: Bool, peerReceived: UInt64) throws(WireError) {
    try messages.resume(peerReceived: peerReceived)
    channels = ChannelMultiplexer(isDialer: isDialer)
    control = Queue()
  }

  /// Queues a frame that belongs to neither messages nor channels.
  package mutating func send(_ frame: SessionFrame) { control.append(frame) }

  /// Whether too many control frames are queued, because the peer causes replies faster than it reads them.
  package var isFlooded: Bool {
    control.count + channels.pendingControlCount > SessionLimits.queuedControlFrames
  }

  /// Checks `frame` against the protocol state and accounts for it. The caller must then act on the frame.
  package mutating func handle(_ frame: SessionFrame) throws(WireError) {
    guard !isFlooded else { throw WireError("it does not read its replies") }
    switch frame {
    case .message(let bytes): try messages.handleMessage(size: bytes.count)
    case .acknowledge(let count): try messages.handleAcknowledgement(count)
    case .open(let id, _): try channels.handleOpen(id)
    case .credit(let id, let amount): try channels.handleCredit(amount, on: id)
    case .finish(let id): try channels.handleFinish(id)
    case .close(let id): try channels.handleClose(id)
    case .joinDetails, .introduce, .commit, .reveal, .ping, .plain, .goodbye: break
    case .hello, .request, .accept, .confirm: throw frame.outOfPlace
    }
  }

  /// Returns the next thing to send: control frames first, then messages, then one record from each channel
  /// in turn.
  package mutating func nextOutput() -> Output? {
    if let frame = control.popFirst() ?? channels.nextControlFrame() ?? messages.nextFrame() {
      return .frame(frame)
    }
    return channels.nextRecord().map { .record($0.record, channel: $0.channel) }
  }
}
