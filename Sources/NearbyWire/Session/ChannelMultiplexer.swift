/// The protocol state of all channels on one connection: their numbers, their credit and the order in which
/// they send.
///
/// `MembershipMachine` owns it, and it does no I/O. A record is queued only within the credit that the peer
/// has granted, so an unread channel blocks no other. The `handle` methods throw if the peer breaks the
/// protocol.
package struct ChannelMultiplexer {
  /// A record's payload, which the multiplexer never reads or copies. It is not a generic parameter, because
  /// that would cost a metadata look-up at every access.
  package typealias Record = any Sendable

  package enum WriteResult { case queued, mustWait, closed }

  private struct Channel {
    var sendCredit: Int = SessionLimits.initialWindow
    var queue = Queue<(record: Record, size: Int)>()
    var queuedBytes: Int = 0
    /// The cost that the peer may still send.
    var receiveCredit: Int = SessionLimits.initialWindow
    /// The cost of the received records that the reader has not taken.
    var unread: Int = 0
    var isFinished: Bool = false
    var isClosed: Bool = false
    var peerHasFinished: Bool = false
  }

  private var channels: [UInt32: Channel] = [:]
  /// The channels with queued records, in the order of their turns.
  private var turns = Queue<UInt32>()
  private var control = Queue<SessionFrame>()
  private var nextID: UInt32
  private var newestPeerID: UInt32 = 0
  /// The number of open channels that this side opened.
  private var ownCount: Int = 0

  /// Creates a multiplexer with no channels. The dialling side opens odd numbers, and the accepting side even
  /// numbers.
  package init(isDialer: Bool) { nextID = isDialer ? 1 : 2 }

  package var pendingControlCount: Int { control.count }

  package func hasQueuedRecords(on id: UInt32) -> Bool { channels[id]?.queue.isEmpty == false }

  /// Opens a channel and returns its number, or nil if too many are open.
  package mutating func open(_ purpose: ChannelPurpose) -> UInt32? {
    guard ownCount < SessionLimits.channels, nextID < .max - 2 else { return nil }
    defer { nextID += 2 }
    channels[nextID] = Channel()
    ownCount += 1
    control.append(.open(nextID, purpose))
    return nextID
  }

  package mutating func write(_ record: Record, size: Int, to id: UInt32) -> WriteResult {
    guard channels[id]?.isFinished == false else { return .closed }
    let cost: Int = MessageLedger.cost(ofSize: size)
    guard let credit = channels[id]?.sendCredit, cost <= credit, let queued = channels[id]?.queuedBytes,
      queued < SessionLimits.queuedBytes
    else { return .mustWait }
    if queued == 0 { turns.append(id) }
    channels[id]?.sendCredit -= cost
    channels[id]?.queuedBytes += cost
    channels[id]?.queue.append((record, size))
    return .queued
  }

  /// Ends this side's writing on a channel once its queued records have been sent. With `closing`, it also
  /// ends reading.
  package mutating func finish(_ id: UInt32, closing: Bool) {
    guard let channel = channels[id], !channel.isClosed, closing || !channel.isFinished else { return }
    channels[id]?.isFinished = true
    channels[id]?.isClosed = closing
    if channel.queue.isEmpty { control.append(closing ? .close(id) : .finish(id)) }
  }

  /// Records that the reader took records worth `cost`, and tops the peer's credit up to the window.
  ///
  /// Returns the cost that the reader may take before it must call this again. That amount always leaves the
  /// peer credit for a full record.
  package mutating func consume(_ cost: Int, on id: UInt32) -> Int {
    guard let channel = channels[id], !channel.isClosed, !channel.peerHasFinished else { return .max }
    let share: Int = SessionLimits.connectionWindow / channels.count
    let window: Int = min(max(share, SessionLimits.initialWindow), SessionLimits.channelWindow)
    let grant: Int = max(0, window - channel.receiveCredit - (channel.unread - cost))
    channels[id]?.unread -= cost
    channels[id]?.receiveCredit += grant
    if grant > 0 { control.append(.credit(id, grant)) }
    return window / 8
  }

  package mutating func nextControlFrame() -> SessionFrame? { control.popFirst() }

  /// Returns the next record to send, taking the channels in turn. The caller must send every control frame
  /// first.
  package mutating func nextRecord() -> (channel: UInt32, record: Record)? {
    while let id = turns.popFirst() {
      guard let (record, size) = channels[id]?.queue.popFirst() else { continue }
      channels[id]?.queuedBytes -= MessageLedger.cost(ofSize: size)
      if let channel = channels[id] {
        if !channel.queue.isEmpty {
          turns.append(id)
        } else if channel.isFinished {
          control.append(channel.isClosed ? .close(id) : .finish(id))
        }
      }
      return (id, record)
    }
    return nil
  }

  package mutating func handleOpen(_ id: UInt32) throws(WireError) {
    guard !isOwn(id), id > newestPeerID else { throw WireError("it cannot open channel \(id)") }
    guard channels.count - ownCount < SessionLimits.channels else {
      throw WireError("it opened too many channels")
    }
    newestPeerID = id
    channels[id] = Channel()
  }

  /// Accounts for a received record. Returns false if it should be discarded because this side has closed the
  /// channel.
  package mutating func handleRecord(size: Int, on id: UInt32) throws(WireError) -> Bool {
    guard let channel = channels[id], !channel.peerHasFinished else {
      throw WireError("it wrote to channel \(id), which is not open")
    }
    let cost: Int = MessageLedger.cost(ofSize: size)
    guard cost <= channel.receiveCredit else { throw WireError("it wrote beyond its credit") }
    channels[id]?.receiveCredit -= cost
    channels[id]?.unread += cost
    return !channel.isClosed
  }

  package mutating func handleCredit(_ amount: Int, on id: UInt32) throws(WireError) {
    guard let credit = channels[id]?.sendCredit, amount <= Int(Int32.max) - credit else {
      throw WireError("it gave impossible credit on channel \(id)")
    }
    channels[id]?.sendCredit += amount
  }

  package mutating func handleFinish(_ id: UInt32) throws(WireError) {
    guard channels[id]?.peerHasFinished == false else {
      throw WireError("it finished channel \(id), which is not open")
    }
    channels[id]?.peerHasFinished = true
  }

  /// Removes a channel that the peer has closed, and queues this side's `close` if it has not been queued.
  /// Each side sends exactly one `close`, so nothing more can arrive for the channel.
  package mutating func handleClose(_ id: UInt32) throws(WireError) {
    guard let channel = channels.removeValue(forKey: id) else {
      throw WireError("it closed channel \(id), which is not open")
    }
    if isOwn(id) { ownCount -= 1 }
    if !channel.queue.isEmpty { turns.removeAll { $0 == id } }
    if !channel.isClosed || !channel.queue.isEmpty { control.append(.close(id)) }
  }

  private func isOwn(_ id: UInt32) -> Bool { id % 2 == nextID % 2 }
}
