/// Files that come one after another, as from one `cp`. They wait for each other, to go in one offer.
struct FileBurst: Sendable {
  private var times: (first: ContinuousClock.Instant, last: ContinuousClock.Instant)?
  /// The pause that would end it. It grows with the pauses seen so far.
  private var pause: Duration = OutboxLimits.burstPause
  private var newest: Int?
  private var isNewestUnfinished: Bool = false

  /// When it is over unless more comes. Nil if there is none.
  var end: ContinuousClock.Instant? {
    guard let times else { return nil }
    let wait: Duration = isNewestUnfinished ? OutboxLimits.longestBurstPause : pause
    return min(times.last + wait, times.first + OutboxLimits.longestBurst)
  }

  func isOver(at now: ContinuousClock.Instant) -> Bool { end.map { $0 <= now } ?? true }

  mutating func add(_ key: ItemKey, isFinished: Bool, at now: ContinuousClock.Instant) {
    if let times, now - times.last <= pause {
      if key.slot != newest {
        pause = min(max(pause, (now - times.last) * 3), OutboxLimits.longestBurstPause)
      }
      self.times?.last = now
    } else if isOver(at: now) {
      times = (now, now)
      pause = OutboxLimits.burstPause
    } else {
      times?.last = now
    }
    newest = key.slot
    isNewestUnfinished = !isFinished
  }

  mutating func stopWaiting(for key: ItemKey) { if key.slot == newest { isNewestUnfinished = false } }
}
