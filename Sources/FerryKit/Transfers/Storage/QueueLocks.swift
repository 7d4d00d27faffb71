import NearbyPlatform

/// Lets the commands of one home agree on who has which stored records. Each lock is a byte of one empty file.
///
/// The kernel lifts them when a command ends, however it ends. Without the file every lock counts as taken by
/// this command, so that a read-only or full home can still send.
final class QueueLocks: Sendable {
  private static let turn: Int64 = 0
  private static let queuedSends: Int64 = 1
  private static let turnPoll: Duration = .milliseconds(5)

  private let state: LocalPath
  private let opened = Locked<File?>(nil)

  init(in state: LocalPath) { self.state = state }

  /// Runs `body` while no other command reads records to keep them, or steers those that nobody has.
  func takingTurns<Result>(_ body: () async throws -> Result) async throws -> Result {
    // A command that was stopped in its turn must not hold up all others for ever.
    try await within(KitLimits.controlTime) { [self] in
      while file?.tryLock(byte: Self.turn) == false { try await Task.sleep(for: Self.turnPoll) }
    }
    defer { file?.unlock(byte: Self.turn) }
    return try await body()
  }

  /// Of several commands that watch an outbox, only one sends what was queued.
  func claimQueuedSends() -> Bool { file?.tryLock(byte: Self.queuedSends) ?? true }

  /// A `ferry send` holds this while it runs its transfer.
  func claim(_ id: TransferID) -> Bool { file?.tryLock(byte: Self.byte(of: id)) ?? true }

  func release(_ id: TransferID) { file?.unlock(byte: Self.byte(of: id)) }

  func isClaimed(_ id: TransferID) -> Bool { file?.isLockedElsewhere(byte: Self.byte(of: id)) == true }

  private var file: File? {
    opened.withLock { file in
      file = file ?? (try? Directory(at: state).openLockFile(Array("queue.lock".utf8)))
      return file
    }
  }

  private static func byte(of id: TransferID) -> Int64 { Int64(id.value >> 2) + 2 }
}
