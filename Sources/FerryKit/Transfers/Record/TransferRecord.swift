import FerryHome
import Nearby
import NearbyResources

/// Everything that this device knows about one item on its way to or from one other device.
///
/// `TransferTable` holds the records, and `apply` makes every state transition. The first group of properties
/// holds decisions and is stored. The second group holds the current activity and is lost at a restart.
struct TransferRecord: Sendable {
  /// What started the transfer, which also determines the owner of its source.
  enum Origin: Sendable {
    /// The transfer sends an item of the outbox.
    case outbox(OutboxPath)
    /// The transfer sends paths that were given to `ferry send`.
    case send(SendOrder)
    /// The transfer receives files that another Ferry device has offered.
    case offer
    /// The transfer is a text, a stream or a gateway's transfer. It cannot outlive its command, so it is
    /// never stored.
    case momentary
  }

  /// Whether the transfer should run, wait or be cancelled.
  enum Wish: Equatable, Sendable {
    case go, pause
    case cancel(Cause)

    var isCancel: Bool { self != .go && self != .pause }
  }

  /// Why a transfer was cancelled. The raw value is stored.
  enum Cause: String, Sendable {
    /// This device's user cancelled the transfer.
    case user
    /// The other device cancelled the transfer.
    case peer
    /// The item was removed from the outbox.
    case removed
    /// The item is now addressed to another device.
    case readdressed
    /// The other device was blocked, or an outbox may no longer send to it.
    case untrusted
    /// The user removed the other device from the trusted devices.
    case forgotten
    /// A changed rule or setting forbids the incoming transfer.
    case disallowed
  }

  /// How a transfer ended. A cancel is final: if the user resumes the item, a new record replaces the old.
  enum Outcome: Equatable, Sendable {
    case arrived, cancelled
    /// The item stays in the outbox, for the given reason, until it changes or the user resumes it.
    indirect case held(String)
    /// The item stays in the outbox until the user confirms its device. Changing the item does not release
    /// it.
    indirect case unconfirmed(String)
  }

  /// Where a transfer stands on its way into an attempt.
  enum Stage: Equatable, Sendable {
    /// The source is not ready, the sender has been away for a long time, or the transfer has ended.
    case idle
    /// An attempt has stopped, and the next attempt has not been queued yet.
    case betweenAttempts
    /// The transfer waits in a `DeviceQueue` to be offered.
    case queued
    case running(attempt: Int)
  }

  let resource: ResourceID
  /// The fingerprint of the source when it was last ready or offered, or 0 if none is known.
  var version: UInt128 = 0
  /// The source version that `outcome` applies to. With 0, the outcome applies to the next version that is
  /// found.
  var outcomeVersion: UInt128 = 0
  let id: TransferID
  let flow: Flow
  let origin: Origin
  var name: String
  var size = ItemSize()
  /// The number of bytes that have been transferred so far.
  var bytes: Int64 = 0
  /// The transfer's position in its queue, lowest first. `ferry first` makes the rank negative.
  var rank: Int64
  /// When the record times out and gets `TransferChange.expired`, in seconds since 1970. `.max` means never.
  var expiry: Int64 = .max
  var outcome: Outcome?
  var wish: Wish = .go
  /// Whether this device cancelled the transfer and the other device has not acknowledged the cancel yet.
  var isCancelUnacknowledged: Bool = false
  /// Whether this device's user approved the transfer, by accepting its offer or by resuming a held item.
  var wasAsked: Bool = false
  /// Whether the other device's user has paused the transfer. Only a receiver stores it, because a paused
  /// sender has no reason to connect and say so again.
  var isPausedByPeer: Bool = false

  var stage: Stage = .idle
  var delay: Delay?
  var bytesPerSecond: Int64?
  /// Whether the current attempt has reported progress and has not been delayed since.
  var isFlowing: Bool = false
  /// Whether a user is waiting for the transfer in this process's `ferry send`.
  var isAttended: Bool = false
  /// Whether an event was reported for the transfer, in which case a final event must follow.
  var isShown: Bool = false
  /// Whether the other device may have been offered the item, in this run or an earlier run.
  var mayBeKnown: Bool = false
  /// Whether the history may already hold the item's arrival.
  var mayBeLogged: Bool = false
  /// Whether the item has left the outbox or was readdressed, so that the record no longer belongs to it.
  var isReleased: Bool = false

  var isOutgoing: Bool { flow.direction == .outgoing }
  var isStored: Bool { if case .momentary = origin { false } else { true } }
  var isInOutbox: Bool { if case .outbox = origin { true } else { false } }
  var order: SendOrder? { if case .send(let order) = origin { order } else { nil } }
  var attempt: Int? { if case .running(let attempt) = stage { attempt } else { nil } }

  /// Whether the transfer has not ended and is not being cancelled. An item that was resumed after a cancel
  /// counts as open while it waits for that cancel to be acknowledged.
  var isOpen: Bool { !wish.isCancel && (outcome == nil || outcome == .cancelled) }
  /// Whether an outbox item has ended without a full delivery, and stays until it changes or is resumed.
  var isHeld: Bool { isInOutbox && !isReleased && !isOpen && outcome != nil && outcome != .arrived }
  var mayBeOffered: Bool { stage == .queued && wish == .go && !isPausedByPeer }

  var holdReason: String? {
    switch isHeld ? outcome : nil {
    case .held(let reason), .unconfirmed(let reason): reason
    case .cancelled: wish == .cancel(.peer) ? "it was cancelled on the other device" : "it was cancelled"
    case .arrived, nil: nil
    }
  }

  /// Whether a cancel is ready to be sent to the other device. A cancel is sent only once it is certain to
  /// succeed and the version that the user meant is known.
  var hasCancelToSend: Bool {
    isCancelUnacknowledged && outcome == .cancelled && (outcomeVersion != 0 || isReleased || !isInOutbox)
  }

  /// The outbox item that the transfer sends, or nil. A queued send counts as an outbox item unless a running
  /// `ferry send` has taken it over.
  var item: OutboxPath? {
    if case .outbox(let path) = origin { return path }
    guard let order, order.isQueued, !isAttended else { return nil }
    return OutboxPath(folder: nil, name: order.name, queued: order)
  }

  /// Whether the record can be deleted: the transfer has ended, and no cancel is unacknowledged. An outbox
  /// item's record also stays until it is released. A receiver keeps a cancelled record until it expires, in
  /// order to refuse the item if it is offered again.
  var isFinished: Bool {
    guard outcome != nil, !isCancelUnacknowledged else { return false }
    if isInOutbox { return isReleased }
    return isOutgoing || expiry == .max
  }
}

extension DeviceID {
  /// The placeholder device in the record of an outbox item that is not addressed to any device yet.
  static let unassigned = DeviceID(kind: .native, text: "")
}

extension TransferRecord.Cause {
  var message: String {
    switch self {
    case .user: "cancelled on this device"
    case .peer: "cancelled on the other device"
    case .removed: "it was removed from the outbox"
    case .readdressed: "it is now for another device"
    case .untrusted, .forgotten: "the device is no longer trusted"
    case .disallowed: "this device no longer allows it"
    }
  }
}
