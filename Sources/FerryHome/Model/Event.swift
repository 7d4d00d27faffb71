import NearbyPlatform

/// Something that happened, to be reported to a user or a script.
///
/// The service emits events, and the terminal, `--json` and the desktop window show them. Each transfer ends
/// with exactly one of `delivered`, `received`, `declined`, `cancelled`, `interrupted` and `failed`.
package enum Event: Sendable, Codable {
  /// The service has started.
  case ready(ServiceStatus)
  case peerFound(Sighting)
  case peerLost(Sighting)

  /// An offer has arrived. The phase is `offered` if the offer is waiting for the user's answer.
  case offer(TransferStatus)
  /// The transfer's content has begun to move, for the first time or after a wait.
  case started(TransferStatus)
  case progress(TransferStatus)
  /// The transfer is delayed and will continue by itself. The status's `reason` gives the cause.
  case waiting(TransferStatus)
  case paused(TransferStatus)
  case resumed(TransferStatus)
  /// The entry at `path` was left out of the transfer.
  case skipped(TransferStatus, path: LocalPath, reason: String)
  /// The entry at `path` was saved under `newName` in the inbox.
  case renamed(TransferStatus, path: LocalPath, newName: LocalPath)

  /// An outgoing transfer has arrived. `isComplete` is false if something was left out, and `identical`
  /// counts the files that the receiver already had.
  case delivered(TransferStatus, isComplete: Bool, identical: Int)
  /// An incoming transfer has arrived. `paths` are its top-level items in the inbox. `text` is a received
  /// text exactly as it was sent, so it must be escaped before printing.
  case received(TransferStatus, paths: [LocalPath], text: String?)
  case declined(TransferStatus, reason: String)
  case cancelled(TransferStatus, reason: String)
  /// The command has stopped working on the transfer, and has kept what is needed to resume it.
  case interrupted(TransferStatus)
  /// A transfer has failed. The status is nil for a failure that belongs to no transfer.
  case failed(TransferStatus?, reason: String)

  /// The combined progress of a drop that has several items has changed.
  case queue(QueueStatus)
  /// A drop has ended: each of its items has had its last event, and no new item has joined for a moment.
  case queueEnded(QueueStatus)

  /// A device asks to pair, and waits for `ferry pair` to be run here.
  case pairingRequested(Device)
  /// The user is being asked to compare `code` with the code on the other device.
  case pairingCode(Device, code: String)
  case paired(Device)
  /// The code that the other device's user must enter, for `send --code` or `pair --code`.
  case code(String)
  /// The visibility of this device has changed.
  case visibility(VisibilityReport)

  /// A message for the user, which `--quiet` suppresses.
  case notice(String)
  case warning(String)
  /// A message that is shown only with `--verbose`.
  case detail(String)
}
