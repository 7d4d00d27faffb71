/// Tracks files that appear in the outbox in quick succession, as from one `cp`.
///
/// `OutboxScheduler` adds each file to the burst of its `DeviceQueue`. The queue forms no offer until the
/// burst is over, so that the files travel together. Only a trusted device gets a lone file or a full offer
/// sooner. A burst lasts at most `OutboxLimits.longestBurst`.
struct FileBurst: Sendable {
  private var times: (first: ContinuousClock.Instant, last: ContinuousClock.Instant)?
  /// The gap between two files that ends the burst. It grows with the gaps seen so far.
  private var pause: Duration = OutboxLimits.burstPause
  /// The `ItemKey.slot` of the file that was added last.
  private var newest: Int?
  private var isNewestUnfinished: Bool = false
  /// When the last file was added, also to an earlier burst.
  private var lastAdded: ContinuousClock.Instant?
  /// Whether the burst has one file, which came after a quiet time.
  private var hasLoneFile: Bool = false

  /// Whether the burst consists of one finished file, with no sign that others will follow.
  var isOneFile: Bool { hasLoneFile && !isNewestUnfinished }

  /// When the burst ends unless another file is added, or nil if no burst has begun.
  var end: ContinuousClock.Instant? {
    guard let times else { return nil }
    let wait: Duration = isNewestUnfinished ? OutboxLimits.longestBurstPause : pause
    return min(times.last + wait, times.first + OutboxLimits.longestBurst)
  }

  func isOver(at now: ContinuousClock.Instant) -> Bool { end.map { $0 <= now } ?? true }

  /// Extends the burst with a file, or begins a new burst. A file that has not finished settling keeps the
  /// burst open for longer.
  mutating func add(_ key: ItemKey, isFinished: Bool, at now: ContinuousClock.Instant) {
    let isAfterQuiet: Bool = lastAdded.map { now - $0 > OutboxLimits.longestBurstPause } ?? true
    hasLoneFile = (isAfterQuiet && isOver(at: now)) || (hasLoneFile && key.slot == newest)
    lastAdded = now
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

  /// Ends the burst, because its files have been offered.
  mutating func close() {
    times = nil
    newest = nil
    isNewestUnfinished = false
    hasLoneFile = false
  }

  /// Stops holding the burst open for a file that has settled or was removed.
  mutating func stopWaiting(for key: ItemKey) { if key.slot == newest { isNewestUnfinished = false } }
}
