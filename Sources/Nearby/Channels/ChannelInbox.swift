import NearbyPlatform
import NearbyWire

/// The records that have arrived on one channel.
///
/// It has its own lock, so that the reader takes one record while the loop decrypts the next.
final class ChannelInbox: Sendable {
  private struct State {
    var records = Queue<Buffer>()
    var end: Result<Void, NearbyError>?
    /// The cost of the records read since the last report, and how much is worth a report.
    var unreported: Int = 0
    var threshold: Int = 0
    var isReportDue: Bool = false
    var bell: Bell?
  }

  /// Guarded by the loop's lock, unlike the rest.
  let writers = WaitList()
  private let readers = WaitList()
  private let state = Locked<State>(State())

  /// Whether the channel ended by someone's choice rather than with its connection.
  var wasClosed: Bool { state.withLock { (try? $0.end?.get()) != nil } }

  var isReadable: Bool { state.withLock { !$0.records.isEmpty || $0.end != nil } }

  func ring(_ bell: Bell) { state.withLock { $0.bell = bell } }

  /// `report` is called, with no lock held, when the peer is due more credit: at first, and then now and again.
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

  /// Passes on what has been read. `consume` returns the next threshold.
  func settle(_ consume: (_ cost: Int) -> Int) {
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

  /// The first ending counts. Records that came before it can still be read, unless `discarding`.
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
