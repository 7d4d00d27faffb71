import NearbyResources

/// An input to `TransferRecord.apply`: something that happens to one transfer.
///
/// Steering commands, the other device, the source's owner and attempts all submit changes through
/// `TransferTable`.
enum TransferChange: Sendable {
  // A user's decisions.
  case paused, resumed
  case cancelled(TransferRecord.Cause)
  case putFirst(rank: Int64)

  // Messages from the other device.
  /// The other device sent a steering note about this version of the item.
  case noteReceived(SteeringNote.Kind, version: UInt128 = 0)
  /// The connection that carried the other device's steering notes has ended.
  case disconnected

  // Reports from the owner of an outgoing source.
  /// The source can be offered, with this version and size.
  case ready(UInt128, ItemSize)
  /// The source cannot be offered at present. An attempt that is running postpones the item.
  case unready(Delay?)
  /// The transfer gets this outcome without being offered, and so without a line in the history.
  case withheld(TransferRecord.Outcome, version: UInt128)
  /// The item has left the outbox, or is no longer addressed to this record's device.
  case released(TransferRecord.Cause)
  /// An item with the name of a released record is in the outbox again, and reuses the record.
  case adopted

  // Reports from an attempt.
  /// The attempt with this number has started on the item, with this version and size.
  case began(attempt: Int, UInt128, ItemSize)
  case progressed(Int64, bytesPerSecond: Int64?)
  case delayed(Delay)
  /// The attempt ended with this error before the item arrived.
  case stopped(any Error)
  /// The transfer has ended. `hold` is set if a delivery left out content, and is the reason for which the
  /// item stays in the outbox.
  case ended(TransferEnding, hold: String? = nil)

  /// The inbox answered a `discard` effect for this version. `isTooLate` means that the inbox had already
  /// begun to commit the item.
  case discarded(UInt128, isTooLate: Bool)

  /// The record was read from the database.
  case restored
  /// The record's `expiry` time has passed.
  case expired
}

/// An output of `TransferRecord.apply`: something that must be done because of a change.
///
/// `TransferTable` turns effects into `Work`. They are carried out in order, and only after the record has
/// been saved.
enum TransferEffect {
  /// How soon and how safely a record must be written to the database.
  enum Urgency: Comparable {
    /// The record is saved after `KitLimits.saveDelay`. Most transfers end sooner, and are never written.
    case later
    /// The record is saved with the next batch of work, and survives a killed process.
    case now
    /// The record is saved and flushed to disk, because it holds a decision that must survive a power cut.
    case durably
  }

  /// The kinds of event that are reported for a transfer before its ending.
  enum Milestone { case offer, started, progress, waiting, paused, resumed, interrupted }

  case save(Urgency)
  case report(Milestone)
  /// Adds the ending to the history, and reports it.
  case log(TransferEnding, attempt: Int?)
  /// Removes a cancel from the history, because the item had arrived before the cancel.
  case retract
  /// Passes a command for this item to the attempt with this number.
  case command(AttemptCommand, attempt: Int)
  /// Sends a steering note about this version of the item to the other device.
  case sendNote(SteeringNote.Kind, version: UInt128)
  /// Deletes the partial content that the inbox has staged for the item.
  case discard
  /// Passes an update to the `TransferOwner` of the item's source.
  case updateOwner(OwnerUpdate)
  /// Replaces the record with a fresh record that has a new ID, since a cancelled ID is never used again.
  case renew
}

/// A command to a running `Attempt` about one of its items.
enum AttemptCommand: Sendable {
  case pause, resume, cancel
  /// The item leaves the attempt without ending, so a later attempt can offer it again.
  case postpone
}

/// A report to a `TransferOwner` about one of its outgoing transfers. The owner decides what happens next,
/// such as retrying the item or archiving it.
enum OwnerUpdate: Sendable {
  case ended(TransferEnding)
  /// An attempt stopped with this error, and the transfer is still open.
  case stopped(any Error)
  /// The record was reopened, replaced or finished, so the owner must check its state again.
  case changed
}

/// The time and the settings that `TransferRecord.apply` needs but that a record does not hold.
struct TransferContext {
  /// The current time, in seconds since 1970.
  var time: Int64
  /// `.pause` if the user has paused all transfers with the record's device, or else `.go`.
  var standingWish: TransferRecord.Wish
  /// How many seconds the inbox keeps the partial content of an interrupted transfer.
  var partialLifetime: Int64
}
