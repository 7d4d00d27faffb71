import NearbyPlatform
import NearbyWire

/// The queue of records that have arrived on one channel and have not been read.
///
/// `Membership` fills the inbox, and `Channel` reads from it. The inbox has its own lock, so that the reader
/// can take one record while the event loop decrypts the next.
final class ChannelInbox: Sendable {
  private struct State {
    var records = Queue<Buffer>()
    var end: Result<Void, NearbyError>?
    /// The cost of the records that were read since the last `reportConsumed`.
    var unreported: Int = 0
    /// The value of `unreported` at which the peer is due more credit.
    var threshold: Int = 0
    var isReportDue: Bool = false
    var bell: Bell?
  }

  /// The tasks that wait for room to write on the channel. The loop's lock guards this list.
  let writers = WaitList()
  private let readers = WaitList()
  private let state = Locked<State>(State())

  /// Whether either side has closed the channel, or the peer has finished writing. It is false while the
  /// channel can still receive, and if it ended because its connection did.
  var wasClosed: Bool { state.withLock { (try? $0.end?.get()) != nil } }

  var isReadable: Bool { state.withLock { !$0.records.isEmpty || $0.end != nil } }

  func ring(_ bell: Bell) { state.withLock { $0.bell = bell } }

  /// Waits for the next record. After the last record it returns nil, or throws if the channel ended with an
  /// error.
  ///
  /// Calls `report`, with no lock held, when the peer is due more credit: on the first read, and then each
  /// time that enough has been read.
  func read(report: () -> Void) async throws -> Buffer? {
    while true {
      try Task.checkCancellation()
      let (record, waiter, mustReport): (Buffer?, Waiter?, Bool) = try state.withLock { state in
        let record: Buffer? = state.records.popFirst()
        if record == nil, let end = state.end {
          try end.get()
          return (nil, nil, false)
        }
        state.unreported += record.map { MessageLedger.cost(ofSize: $0.count) } ?? 0
        let mustReport: Bool = !state.isReportDue && state.unreported >= state.threshold
        if mustReport { state.isReportDue = true }
        return (record, record == nil ? readers.add() : nil, mustReport)
      }
      if mustReport { report() }
      guard let waiter else { return record }
      await waiter.wait()
    }
  }

  // The remaining methods need the loop's lock.

  /// Passes `consume` the flow-control credit that the records read since the last call had used. `consume`
  /// returns how much more must be read before `read` calls its `report` again.
  func reportConsumed(_ consume: (_ cost: Int) -> Int) {
    state.withLock { state in
      state.threshold = consume(state.unreported)
      state.unreported = 0
      state.isReportDue = false
    }
  }

  func deliver(_ record: Buffer) {
    state.withLock { $0.records.append(record) }
    wakeReaders()
  }

  /// Ends the channel with a result. Only the first result is kept. Queued records can still be read, unless
  /// `discarding` is true.
  func end(_ end: Result<Void, NearbyError>, discarding: Bool = false) {
    state.withLock { state in
      state.end = state.end ?? end
      if discarding { state.records = Queue() }
    }
    wakeReaders()
    writers.wakeAll()
  }

  private func wakeReaders() {
    let (waiters, bell): ([Waiter], Bell?) = state.withLock { (readers.takeAll(), $0.bell) }
    for waiter in waiters { waiter.wake() }
    bell?.ring()
  }
}
