import NearbyPlatform

/// Which of an offer's items are to be fetched next, which are ready to be settled, and which were given up.
///
/// One task fetches and another settles. Items go by their number in the offer. It does no I/O.
final class ItemQueue: Sendable {
  /// An item that is staged, or that has failed.
  enum Ready: Sendable {
    case staged(Int, Commit.Candidate)
    case failed(Int, TransferFailure)
  }

  private struct State {
    var queue: ArraySlice<(number: Int, isSmall: Bool)> = []
    /// Those in `queue` that are still wanted.
    var waiting: Set<Int> = []
    var ready: [(number: Int, candidate: Commit.Candidate?)] = []
    var readyGroups: Int = 0
    var failures: [Int: TransferFailure] = [:]
    /// The group that is being fetched.
    var fetching: [Int] = []
    var unsettled: Int
    /// The unsettled items that have not been given up.
    var wanted: Set<Int>
    var waitingBytes: Int64 = 0
  }

  let items: [OfferedItem]
  private let state: Watched<State>
  /// Apart from `state`, so that its waiter is not woken for every group.
  private let abandonment = Watched<Bool>(false)

  init(_ items: [OfferedItem]) {
    self.items = items
    state = Watched(State(unsettled: items.count, wanted: Set(items.indices)))
  }

  /// The size of the items whose turn has not come.
  var waitingBytes: Int64 { state.value.waitingBytes }

  /// Whether every item that is not settled has been given up.
  var isAbandoned: Bool { state.value.wanted.isEmpty }
  var hasFailures: Bool { !state.value.failures.isEmpty }

  func waitUntilAbandoned() async throws { try await abandonment.wait { $0 } }

  func failure(of number: Int) -> TransferFailure? { state.value.failures[number] }

  func isDropped(_ number: Int) -> Bool { failure(of: number) != nil }

  /// Puts items ahead of those that wait: the small ones in their order, then the others by size.
  func schedule(_ numbers: [Int], isSmall: (Int) -> Bool) {
    guard !numbers.isEmpty else { return }
    let large: [Int] = numbers.filter { !isSmall($0) }.sorted {
      items[$0].content.count < items[$1].content.count
    }
    let order: [(number: Int, isSmall: Bool)] =
      numbers.filter(isSmall).map { ($0, true) } + large.map { ($0, false) }
    state.update { state in
      state.queue = order[...] + state.queue
      for number in numbers {
        guard state.failures[number] == nil else {
          state.ready.append((number, nil))
          continue
        }
        state.waiting.insert(number)
        state.waitingBytes += Int64(items[number].content.count)
      }
    }
  }

  /// Gives up an item, unless it is being committed. The first reason counts.
  func drop(_ number: Int, because failure: TransferFailure) {
    state.update { state in
      guard state.failures[number] == nil else { return }
      state.failures[number] = failure
      state.wanted.remove(number)
      if leaveQueue(number, in: &state) { state.ready.append((number, nil)) }
    }
    if isAbandoned { abandonment.set(true) }
  }

  /// Waits for the next items to fetch, in ascending order: a large one, or small ones of up to `bytes` in all.
  func nextGroup(upTo bytes: Int) async throws -> [Int] {
    try await state.take { (state) -> [Int]? in
      guard state.readyGroups < EngineLimits.stagedGroups, !state.waiting.isEmpty else { return nil }
      var group: [Int] = []
      var room: (bytes: Int, entries: Int) = (bytes, EngineLimits.groupEntries)
      while let (number, isSmall) = state.queue.first {
        if state.waiting.contains(number) {
          room = (room.bytes - items[number].content.count, room.entries - items[number].entries.count)
          guard group.isEmpty || (isSmall && room.bytes >= 0 && room.entries >= 0) else { break }
          if leaveQueue(number, in: &state) { group.append(number) }
        }
        state.queue.removeFirst()
        if !isSmall && group.last == number { break }
      }
      state.fetching = group
      return group.sorted()
    }
  }

  /// Hands over a group for settling. An item without a candidate must have been dropped.
  func handOver(_ group: [(number: Int, candidate: Commit.Candidate?)]) {
    guard !group.isEmpty else { return }
    state.update { state in
      state.ready += group
      state.readyGroups += 1
      state.fetching = []
    }
  }

  /// Hands over the group that was being fetched, if any. Its items must have been dropped.
  func handOverUnfinished() { handOver(state.value.fetching.map { ($0, nil) }) }

  /// Waits for something to settle, and takes all there is. Empty once every item is settled.
  func takeReady() async throws -> [Ready] {
    try await state.take { (state) -> [Ready]? in
      guard !state.ready.isEmpty else { return state.unsettled == 0 ? [] : nil }
      state.readyGroups = 0
      return exchange(&state.ready, with: []).compactMap { number, candidate in
        // What an earlier attempt began to commit may be visible in part, so it is finished.
        if let candidate, candidate.recovered != nil || state.failures[number] == nil {
          return .staged(number, candidate)
        }
        return state.failures[number].map { .failed(number, $0) }
      }
    }
  }

  func noteSettled(_ numbers: [Int]) {
    state.update { state in
      state.unsettled -= numbers.count
      state.wanted.subtract(numbers)
    }
    if isAbandoned, hasFailures { abandonment.set(true) }
  }

  /// Lets go of what is staged, and so of its open folders.
  func clear() { state.update { $0.ready = [] } }

  private func leaveQueue(_ number: Int, in state: inout State) -> Bool {
    guard state.waiting.remove(number) != nil else { return false }
    state.waitingBytes -= Int64(items[number].content.count)
    return true
  }
}
