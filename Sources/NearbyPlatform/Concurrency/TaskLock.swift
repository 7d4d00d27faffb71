/// A mutex for `async` code, which a task may hold while it is suspended.
///
/// It serialises steps that must not interleave, such as reloading the settings. It is not recursive, and
/// waiting tasks get the lock in no fixed order.
package final class TaskLock: Sendable {
  private let isHeld = Watched<Bool>(false)

  package init() {}

  /// Runs `body` with the lock held. Throws if the task is cancelled while it waits for the lock.
  package func holding<Result>(_ body: () async throws -> Result) async throws -> Result {
    try await isHeld.claim { !exchange(&$0, with: true) }
    defer { isHeld.set(false) }
    return try await body()
  }
}
