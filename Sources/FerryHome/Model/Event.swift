import NearbyPlatform

/// Something that a user or a script is told. Each transfer ends with exactly one of `delivered`,
/// `received`, `declined`, `cancelled`, `interrupted` and `failed`.
package enum Event: Sendable, Codable {
  case ready(ServiceStatus)
  case peerFound(Sighting)
  case peerLost(Sighting)

  /// An offer came. Its phase is `offered` if it waits for an answer.
  case offer(TransferStatus)
  /// Bytes began to flow, or flow again after a wait.
  case started(TransferStatus)
  case progress(TransferStatus)
  /// The transfer is held up and will go on by itself; its `reason` says why.
  case waiting(TransferStatus)
  case paused(TransferStatus)
  case resumed(TransferStatus)
  /// Part of the transfer was left out.
  case skipped(TransferStatus, path: LocalPath, reason: String)
  /// Part of the transfer got another name in the inbox.
  case renamed(TransferStatus, path: LocalPath, newName: LocalPath)

  /// `identical` counts the files that the inbox already held.
  case delivered(TransferStatus, isComplete: Bool, identical: Int)
  /// `paths` are the top-level items now in the inbox. `text` is as the sender wrote it, and not printable.
  case received(TransferStatus, paths: [LocalPath], text: String?)
  case declined(TransferStatus, reason: String)
  case cancelled(TransferStatus, reason: String)
  /// This command stopped working on it, and kept what a resume needs.
  case interrupted(TransferStatus)
  /// Without a transfer if the failure came before there was one.
  case failed(TransferStatus?, reason: String)

  /// The sum of one device's items, if they are several.
  case queue(QueueStatus)
  /// Nothing more has joined that queue for a moment, and each of its items has had its last event.
  case queueEnded(QueueStatus)

  /// A device asks to pair, and waits for `ferry pair` to be run here.
  case pairingRequested(Device)
  /// Only while the user is asked to compare it.
  case pairingCode(Device, code: String)
  case paired(Device)
  case visibility(VisibilityReport)

  /// Worth telling unless the user asked for quiet.
  case notice(String)
  case warning(String)
  /// Only for `--verbose`.
  case detail(String)
}
