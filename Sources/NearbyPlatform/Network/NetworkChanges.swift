/// One follower's subscription to the `NetworkObserver`, which ends when this object is released.
///
/// One task at a time may wait on it. All changes since that task's last wait are reported as one. A wake from
/// sleep always counts as a change, because the machine may have woken on another network.
package final class NetworkChanges: Sendable {
  /// The time that a burst of changes takes, such as that from a link that comes up.
  package static let burstTime: Duration = .milliseconds(250)

  private let observer: NetworkObserver
  private let topics: Set<NetworkObserver.Topic>
  private let reported: Locked<NetworkObserver.Totals>

  init(of topics: Set<NetworkObserver.Topic>, from observer: NetworkObserver) {
    self.observer = observer
    self.topics = topics
    reported = Locked(observer.totals.value)
  }

  deinit { observer.removeFollower() }

  /// Waits for a change and then for `delay`, so that a burst of changes is handled once. Returns how long the
  /// machine has slept since the last call, which is usually zero. Throws only if the task is cancelled.
  @discardableResult
  package func next(after delay: Duration = burstTime) async throws -> Duration {
    let before: NetworkObserver.Totals = reported.withLock { $0 }
    try await observer.totals.wait { totals in
      totals.timeAsleep != before.timeAsleep || topics.contains { totals.changes[$0] != before.changes[$0] }
    }
    if delay > .zero { try await Task.sleep(for: delay) }
    let totals: NetworkObserver.Totals = observer.totals.value
    reported.withLock { $0 = totals }
    return totals.timeAsleep - before.timeAsleep
  }
}
