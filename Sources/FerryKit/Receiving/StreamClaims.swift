import FerryHome
import FoundationEssentials
import NearbyPlatform

/// The `receive --stdout` commands that wait at a running service. Each gets one stream, in the order they came.
final class StreamClaims: Sendable {
  typealias Write = @Sendable (Data) async throws -> Void

  final class Claim: Sendable {
    fileprivate let write: Write
    fileprivate let outcome = Watched<Result<TransferStatus, FerryError>?>(nil)

    fileprivate init(write: @escaping Write) { self.write = write }

    /// Has `receive` pass a stream to the command, and tells the command how that ended.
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

  /// Returns once a whole stream has gone to `write`. From `whenWaiting` on, no stream is missed.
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
