import NearbyPlatform

/// Lets a thread that belongs to a C library wait for asynchronous work.
final class PendingWork<Value: Sendable>: Sendable {
  private final class Slot: Sendable {
    let result: Locked<Result<Value, any Error>?> = Locked(nil)
  }

  private let slot: Slot
  private let task: Task<Void, Never>

  /// Starts `work`, and calls `wake` once `result` is set.
  init(_ work: @escaping @Sendable () async throws -> Value, wake: @escaping @Sendable () -> Void) {
    let slot: Slot = Slot()
    self.slot = slot
    task = Task {
      let outcome: Result<Value, any Error>
      do { outcome = .success(try await work()) } catch { outcome = .failure(error) }
      slot.result.withLock { $0 = outcome }
      wake()
    }
  }

  var result: Result<Value, any Error>? { slot.result.withLock { $0 } }

  func cancel() { task.cancel() }
}
