import CNearbyLinux
import Glibc
import NearbyPlatform

/// Runs `work` in a task, and blocks the calling thread until the task ends. Callbacks of the HTTP libraries
/// use it to call `async` code. If the poll event `hangUp` occurs, the task is cancelled.
func blockThread<Value: Sendable>(
  for work: @escaping @Sendable () async throws -> Value, cancellingOn hangUp: pollfd? = nil
) throws -> Value {
  let done = Descriptor(owning: try systemCall("make an event") { eventfd(0, Int32(EFD_CLOEXEC)) })
  let outcome = Locked<Result<Value, any Error>?>(nil)
  let task = Task<Void, Never> {
    let result: Result<Value, any Error>
    do {
      result = .success(try await work())
    } catch {
      result = .failure(error)
    }
    outcome.withLock { $0 = result }
    _ = done.withNumber { eventfd_write($0, 1) }
  }
  return try done.withNumber { (number: Int32) throws -> Value in
    var watched: [pollfd] = [pollfd(fd: number, events: Int16(POLLIN), revents: 0), hangUp].compactMap { $0 }
    while true {
      if let result = outcome.withLock({ $0 }) { return try result.get() }
      if poll(&watched, nfds_t(watched.count), -1) > 0, watched.count > 1, watched[1].revents != 0 {
        task.cancel()
        watched.removeLast()
      }
    }
  }
}
