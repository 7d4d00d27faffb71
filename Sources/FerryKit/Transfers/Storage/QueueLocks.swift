import NearbyPlatform

/// File locks by which the commands of one home agree on which command owns each stored record.
///
/// Each lock is one byte of the empty file `queue.lock`, and the kernel releases it when its process ends. If
/// the file cannot be opened, taking a lock always succeeds, so that a read-only or full home can still send.
final class QueueLocks: Sendable {
  private static let turnByte: Int64 = 0
  private static let queuedSendsByte: Int64 = 1
  private static let turnPoll: Duration = .milliseconds(5)

  private let state: LocalPath
  private let opened = Locked<File?>(nil)

  init(in state: LocalPath) { self.state = state }

  /// Runs `body` under the home-wide lock that commands hold while they take over records, or steer records
  /// that no command owns. After `KitLimits.controlTime`, `body` runs without the lock.
  func takingTurns<Result>(_ body: () async throws -> Result) async throws -> Result {
    // The wait is limited, because a process that is suspended with the lock must not block all others for
    // ever.
    try await within(KitLimits.controlTime) { [self] in
      while file?.tryLock(byte: Self.turnByte) == false { try await Task.sleep(for: Self.turnPoll) }
    }
    defer { file?.unlock(byte: Self.turnByte) }
    return try await body()
  }

  /// Returns whether this command may send what `ferry send --queue` has queued. One command at a time has
  /// that right, and keeps it until it exits.
  func claimQueuedSends() -> Bool { file?.tryLock(byte: Self.queuedSendsByte) ?? true }

  /// Takes the lock that `ferry send` holds while it runs a transfer. Returns false if another command holds
  /// the lock.
  func claim(_ id: TransferID) -> Bool { file?.tryLock(byte: Self.byte(of: id)) ?? true }

  func release(_ id: TransferID) { file?.unlock(byte: Self.byte(of: id)) }

  /// Returns whether another command holds the transfer's lock.
  func isClaimed(_ id: TransferID) -> Bool { file?.isLockedElsewhere(byte: Self.byte(of: id)) == true }

  private var file: File? {
    opened.withLock { file in
      file = file ?? (try? Directory(at: state).openLockFile(Array("queue.lock".utf8)))
      return file
    }
  }

  /// Returns the offset of a transfer's lock. The shift keeps the offset positive, and bytes 0 and 1 are
  /// reserved.
  private static func byte(of id: TransferID) -> Int64 { Int64(id.value >> 2) + 2 }
}
