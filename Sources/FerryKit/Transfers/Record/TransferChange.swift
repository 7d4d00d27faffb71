import NearbyResources

/// Something that happens to one transfer.
enum TransferChange: Sendable {
  // What a user decides.
  case paused, resumed
  case cancelled(TransferRecord.Cause)
  case putFirst(rank: Int64)

  // What the other device says.
  case heard(SteeringNote.Kind, version: UInt128 = 0)
  /// The connection on which it spoke has ended.
  case disconnected

  // What the owner of an outgoing source finds.
  case ready(UInt128, ItemSize)
  case unready(Delay?)
  /// It ends without having been offered, and so without a line in the history.
  case withheld(TransferRecord.Outcome, version: UInt128)
  /// Its item has left the outbox, or is no longer for this device.
  case released(TransferRecord.Cause)
  /// An item of that name is in the outbox again.
  case adopted

  // What an attempt reports.
  case began(attempt: Int, UInt128, ItemSize)
  case progressed(Int64, bytesPerSecond: Int64?)
  case delayed(Delay)
  /// The attempt is over, and has not brought it across.
  case stopped(any Error)
  /// With `hold`, a delivery has left out something that matters.
  case ended(TransferEnding, hold: String? = nil)

  /// What the inbox answers to `discard`. It is too late once it has begun to commit that version.
  case discarded(UInt128, isTooLate: Bool)

  /// It was read from the store.
  case restored
  case expired
}

/// What a change calls for. Effects happen in order, and only after the record has been saved.
enum TransferEffect {
  enum Urgency: Comparable {
    /// Most transfers are over by then, and are never written down.
    case later
    case now
    /// A decision, which must outlast a power cut.
    case durably
  }

  enum Milestone { case offer, started, progress, waiting, paused, resumed, interrupted }

  case save(Urgency)
  case report(Milestone)
  /// Adds the ending to the history, and reports it.
  case log(TransferEnding, attempt: Int?)
  /// Takes a cancel that came too late out of the history.
  case retract
  case halt(Halt, attempt: Int)
  case say(SteeringNote.Kind, version: UInt128)
  /// Removes the part that the inbox holds.
  case discard
  case handBack(Handback)
  /// Puts a record with a new ID in this one's place.
  case renew
}

/// What a running attempt is to do with one of its items.
enum Halt: Sendable { case pause, resume, cancel, putOff }

/// What the owner of an outgoing source is told. The next move is then the owner's.
enum Handback: Sendable {
  case ended(TransferEnding)
  case stopped(any Error)
  /// It is open again, or has gone.
  case changed
}

/// What `TransferRecord.apply` needs to know beside the record.
struct Circumstances {
  /// Seconds since 1970.
  var time: Int64
  /// What the user wishes for all transfers with the record's device.
  var standingWish: TransferRecord.Wish
  /// How many seconds the inbox keeps a part.
  var partialLifetime: Int64
}
