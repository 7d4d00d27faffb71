import FerryHome
import FoundationEssentials
import NearbyPlatform

/// The queue of `ferry receive --stdout` commands that wait for a stream from the running service.
/// `StreamHandover` adds claims, and `NativeReceiver` takes them. Each claim gets one stream, in first-come
/// order.
final class StreamClaims: Sendable {
  typealias Write = @Sendable (Data) async throws -> Void

  /// A `ferry receive --stdout` command that waits for the next incoming stream, with the function that
  /// writes to that command.
  final class Claim: Sendable {
    fileprivate let write: Write
    fileprivate let outcome = Watched<Result<TransferStatus, FerryError>?>(nil)

    fileprivate init(write: @escaping Write) { self.write = write }

    /// Runs `receive` with the function that writes to the waiting command, and reports the outcome to that
    /// command.
    func fulfil(with transfer: TrackedTransfer, _ receive: (@escaping Write) async throws -> Void)
      async throws
    {
      do {
        try await receive(write)
        var status: TransferStatus = transfer.status
        status.bytes = transfer.attempt.control.progress.bytes
        outcome.set(.success(status))
      } catch {
        outcome.set(.failure(FerryError(.failed, "the stream did not arrive whole: \(error)")))
        throw error
      }
    }
  }

  private let waiting = Locked<[Claim]>([])

  func takeFirst() -> Claim? { waiting.withLock { $0.isEmpty ? nil : $0.removeFirst() } }

  /// Waits for an incoming stream, and returns once all of it has been passed to `write`. Throws if the
  /// stream breaks off. `whenWaiting` runs after the claim is queued, so no stream that starts later is
  /// missed.
  func wait(writingTo write: @escaping Write, whenWaiting: () async throws -> Void) async throws
    -> TransferStatus
  {
    let claim = Claim(write: write)
    waiting.withLock { $0.append(claim) }
    defer { waiting.withLock { $0.removeAll { $0 === claim } } }
    try await whenWaiting()
    return try await claim.outcome.first { $0 }.get()
  }
}
