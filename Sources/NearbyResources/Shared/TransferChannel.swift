import Nearby
import NearbyPlatform
import Synchronization
import NearbyWire

/// One transfer's conversation with the peer, in messages rather than records.
final class TransferChannel: Sendable {
  private static let codes: [AbortCode: NearbyError.Code] = [
    .protocolViolation: .protocolViolation, .declined: .declined, .cancelled: .cancelled,
    .interrupted: .interrupted, .noSpace: .noSpace, .storage: .storage, .sourceChanged: .sourceChanged,
    .sourceUnreadable: .sourceUnreadable, .limitExceeded: .limitExceeded,
  ]

  let records: any RecordChannel
  let peer: Peer
  private let isOver: Atomic<Bool> = Atomic(false)

  init(_ records: any RecordChannel, peer: Peer) {
    self.records = records
    self.peer = peer
  }

  deinit { records.close() }

  func send(_ message: ResourceMessage) async throws {
    try await records.write(Buffer(copying: message.bytes))
  }

  /// The next message and its record. The peer's abort, or its leaving, is thrown.
  func receive() async throws -> (message: ResourceMessage, record: Buffer) {
    while true {
      guard let record = try await records.read() else {
        throw NearbyError(.interrupted, "\(printable(peer.name)) stopped the transfer")
      }
      switch try record.withBytes({ try ResourceMessage($0) }) {
      case .ignored: continue
      case .abort(let code, let reason):
        isOver.store(true, ordering: .relaxed)
        throw NearbyError(
          Self.codes[code] ?? .protocolViolation, "\(printable(peer.name)): \(printable(reason))")
      case let message: return (message, record)
      }
    }
  }

  /// Sends a last message, even from a cancelled task, and closes.
  func finish(with message: ResourceMessage?) async {
    defer { records.close() }
    guard !isOver.exchange(true, ordering: .relaxed), let message else { return }
    _ = await Task { try await within(EngineLimits.lastWordTime) { try await self.send(message) } }.result
  }

  /// Tells the peer why the transfer ends, and returns the error for the caller.
  func abort(_ error: any Error) async -> any Error {
    let failure: TransferFailure = TransferFailure(error, peer: peer)
    let code: AbortCode? = Self.codes.first { $0.value == failure.error.code }?.key
    await finish(with: code.map { .abort($0, reason: failure.reasonForPeer) })
    return error is CancellationError ? error : failure.error
  }
}
