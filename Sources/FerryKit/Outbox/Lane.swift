/// One device's queue. Each device has its own, so an absent one holds up no other.
struct Lane {
  private var waiting: ArraySlice<OutboxPath> = []
  /// Large items that found all the places for large ones taken.
  private var parked: ArraySlice<OutboxPath> = []
  private(set) var jobs: Int = 0
  private var largeJobs: Int = 0

  mutating func enqueue(_ item: OutboxPath) { waiting.append(item) }

  mutating func park(_ item: OutboxPath) { parked.append(item) }

  /// The next item, if there is a place for it. It may have left the outbox since it was queued.
  mutating func next() -> (item: OutboxPath, isLarge: Bool)? {
    guard jobs < OutboxLimits.jobsPerDevice else { return nil }
    defer {
      // A slice keeps what was taken from it alive.
      if waiting.isEmpty { waiting = [] }
      if parked.isEmpty { parked = [] }
    }
    if !parked.isEmpty, takeLargePlace() {
      jobs += 1
      return (parked.removeFirst(), true)
    }
    guard let item = waiting.popFirst() else { return nil }
    jobs += 1
    return (item, false)
  }

  mutating func takeLargePlace() -> Bool {
    guard largeJobs < OutboxLimits.largeJobsPerDevice else { return false }
    largeJobs += 1
    return true
  }

  mutating func release(wasLarge: Bool) {
    jobs -= 1
    if wasLarge { largeJobs -= 1 }
  }
}
