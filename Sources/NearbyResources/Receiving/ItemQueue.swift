import NearbyPlatform

/// Tracks each item of an incoming offer as it waits, is fetched, and is staged or fails.
///
/// `Fetcher` takes groups of waiting items, and `Receiver` takes the staged and failed items to give them
/// verdicts. Items are identified by their number in the offer. The queue does no I/O.
final class ItemQueue: Sendable {
  /// An item that is ready for its verdict, with its number in the offer.
  enum Ready: Sendable {
    case staged(Int, Commit.Candidate)
    case failed(Int, TransferFailure)
  }

  private struct State {
    /// The order in which to fetch items. It may still list items that have left `waiting`.
    var queue: ArraySlice<(number: Int, isSmall: Bool)> = []
    /// The items in `queue` that have not failed.
    var waiting: Set<Int> = []
    /// The items that wait for `takeReady`. A failed item may have no candidate.
    var ready: [(number: Int, candidate: Commit.Candidate?)] = []
    /// The number of groups that were added to `ready` since it was last emptied.
    var readyGroups: Int = 0
    var failures: [Int: TransferFailure] = [:]
    /// The numbers of the items in the group that is being fetched.
    var fetching: [Int] = []
    /// The number of items that have no verdict yet.
    var pendingCount: Int
    /// The items that have no verdict yet and have not failed.
    var wanted: Set<Int>
    var waitingBytes: Int64 = 0
  }

  let items: [OfferedItem]
  private let state: Watched<State>
  /// Becomes true once an item has failed and no other is left to deliver. It is separate from `state`, so
  /// that its waiter is not woken for every group.
  private let allFailed = Watched<Bool>(false)

  init(_ items: [OfferedItem]) {
    self.items = items
    state = Watched(State(pendingCount: items.count, wanted: Set(items.indices)))
  }

  /// The total size of the items that are waiting to be fetched.
  var waitingBytes: Int64 { state.value.waitingBytes }

  /// Whether every item that has no verdict yet has failed, so that nothing is left to fetch.
  var haveAllFailed: Bool { state.value.wanted.isEmpty }
  var hasFailures: Bool { !state.value.failures.isEmpty }

  func waitUntilAllFailed() async throws { try await allFailed.wait { $0 } }

  func failure(of number: Int) -> TransferFailure? { state.value.failures[number] }

  func hasFailed(_ number: Int) -> Bool { failure(of: number) != nil }

  /// Puts items at the front of the queue: first the small items in the given order, and then the rest from
  /// smallest to largest.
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

  /// Marks an item as failed. An item that is already being committed is delivered anyway. If the item has
  /// already failed, its first reason is kept.
  func fail(_ number: Int, because failure: TransferFailure) {
    state.update { state in
      guard state.failures[number] == nil else { return }
      state.failures[number] = failure
      state.wanted.remove(number)
      if leaveQueue(number, in: &state) { state.ready.append((number, nil)) }
    }
    if haveAllFailed { allFailed.set(true) }
  }

  /// Waits for the next items to fetch, and returns their numbers in ascending order. A group is one large
  /// item, or small items of up to `bytes` in total, and always has at least one item. The call also waits
  /// while too many staged groups await their commit.
  func nextGroup(upTo bytes: Int) async throws -> [Int] {
    try await state.take { (state) -> [Int]? in
      guard state.readyGroups < EngineLimits.stagedGroups, !state.waiting.isEmpty else { return nil }
      var group: [Int] = []
      var room: (bytes: Int, entries: Int) = (bytes, EngineLimits.groupEntries)
      while let (number, isSmall) = state.queue.first {
        if state.waiting.contains(number) {
          room.bytes -= items[number].content.count
          room.entries -= items[number].entries.count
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

  /// Makes a fetched group available to `takeReady`. An item without a candidate must have been marked as
  /// failed.
  func handOver(_ group: [(number: Int, candidate: Commit.Candidate?)]) {
    guard !group.isEmpty else { return }
    state.update { state in
      state.ready += group
      state.readyGroups += 1
      state.fetching = []
    }
  }

  /// Makes the group whose fetch was stopped, if any, available to `takeReady`. Its items must have been
  /// marked as failed.
  func handOverUnfinished() { handOver(state.value.fetching.map { ($0, nil) }) }

  /// Waits until any item is staged or has failed, and takes all such items. Returns an empty array once
  /// every item has its verdict.
  func takeReady() async throws -> [Ready] {
    try await state.take { (state) -> [Ready]? in
      guard !state.ready.isEmpty else { return state.pendingCount == 0 ? [] : nil }
      state.readyGroups = 0
      return exchange(&state.ready, with: []).compactMap { number, candidate in
        // An item that an earlier attempt began to commit may be partly visible, so it is committed even if
        // it has failed.
        if let candidate, candidate.recovered != nil || state.failures[number] == nil {
          return .staged(number, candidate)
        }
        return state.failures[number].map { .failed(number, $0) }
      }
    }
  }

  /// Records that the sender has been told the outcome of these items, so that `takeReady` no longer waits
  /// for them.
  func noteSettled(_ numbers: [Int]) {
    state.update { state in
      state.pendingCount -= numbers.count
      state.wanted.subtract(numbers)
    }
    if haveAllFailed, hasFailures { allFailed.set(true) }
  }

  /// Releases the staged items that were not taken, which closes their folders.
  func clear() { state.update { $0.ready = [] } }

  /// Removes an item from the waiting items. Returns false if it was not waiting.
  private func leaveQueue(_ number: Int, in state: inout State) -> Bool {
    guard state.waiting.remove(number) != nil else { return false }
    state.waitingBytes -= Int64(items[number].content.count)
    return true
  }
}
