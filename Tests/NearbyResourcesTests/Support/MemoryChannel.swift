import Nearby
import NearbyPlatform
import NearbyWire

/// Two channel ends joined in memory, on a link that can be cut after any record.
final class MemoryLink: Sendable {
  private struct State {
    var queues: [[Buffer]] = [[], []]
    var isClosed = [false, false]
    var isCut = false
    var isSilent = false
    var bells: [Bell?] = [nil, nil]
    var records = 0
    var bytes = 0
    var waiters: [AsyncStream<Void>.Continuation] = []
  }

  struct End: RecordChannel {
    let link: MemoryLink
    let side: Int
    var congestedTime: Duration { .zero }
    var isReadable: Bool {
      link.state.withLock {
        !$0.isSilent && (!$0.queues[side].isEmpty || $0.isCut || $0.isClosed.contains(true))
      }
    }

    func ring(_ bell: Bell) { link.state.withLock { $0.bells[side] = bell } }

    func write(_ record: Buffer) async throws {
      link.beforeWrite(side, record)
      try await link.when { state -> Void? in
        if state.records == link.cutAfter { state.isCut = true }
        if state.isSilent, !state.isClosed[side] { return record.count < 1000 ? () : nil }
        if state.isCut { throw NearbyError(.connectionLost, "the link was cut") }
        if state.isClosed.contains(true) { throw NearbyError(.closed, "the channel is closed") }
        guard state.queues[1 - side].count < 4 else { return nil }
        state.queues[1 - side].append(record)
        state.records += 1
        state.bytes += record.count
        return ()
      }
    }

    func read() async throws -> Buffer? {
      try await link.when { state -> Buffer?? in
        if !state.queues[side].isEmpty { return state.queues[side].removeFirst() }
        if state.isCut { throw NearbyError(.connectionLost, "the link was cut") }
        return state.isClosed.contains(true) ? .some(nil) : nil
      }
    }

    func close() {
      link.state.withLock { $0.isClosed[side] = true }
      link.wakeAll()
    }
  }

  private let state = Locked(State())
  private let cutAfter: Int?
  private let beforeWrite: @Sendable (_ side: Int, Buffer) -> Void

  init(
    cutAfter: Int? = nil,
    beforeWrite: @escaping @Sendable (Int, Buffer) -> Void = { _, _ in }
  ) {
    self.cutAfter = cutAfter
    self.beforeWrite = beforeWrite
  }

  var sender: End { End(link: self, side: 0) }
  var receiver: End { End(link: self, side: 1) }
  var records: Int { state.withLock { $0.records } }
  var bytes: Int { state.withLock { $0.bytes } }
  var wasCut: Bool { state.withLock { $0.isCut } }

  func cut() { state.withLock { $0.isCut = true } }

  /// From now on nothing arrives, not even what is under way, and neither side is told. The queues stay, for a
  /// side that has just been told that it can read.
  func silence() { state.withLock { $0.isSilent = true } }

  private func when<Value>(_ step: (inout State) throws -> Value?) async throws -> Value {
    while true {
      try Task.checkCancellation()
      let (changes, waiter) = AsyncStream<Void>.makeStream()
      let result = Result {
        try state.withLock { state in
          let value = try step(&state)
          if value == nil { state.waiters.append(waiter) }
          return value
        }
      }
      if case .success(nil) = result {
        for await _ in changes {}
        continue
      }
      wakeAll()
      return try result.get()!
    }
  }

  private func wakeAll() {
    let waiters = state.withLock { state in
      defer { state.waiters = [] }
      return state.waiters
    }
    for waiter in waiters { waiter.finish() }
    for bell in state.withLock({ $0.bells }) { bell?.ring() }
  }
}
