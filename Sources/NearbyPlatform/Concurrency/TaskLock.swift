/// Lets one task at a time through a stretch of code that suspends.
package final class TaskLock: Sendable {
  private let isHeld = Watched<Bool>(false)

  package init() {}

  /// Throws if the task is cancelled while it waits for its turn.
  package func holding<Result>(_ body: () async throws -> Result) async throws -> Result {
    try await isHeld.claim { !exchange(&$0, with: true) }
    defer { isHeld.set(false) }
    return try await body()
  }
}
