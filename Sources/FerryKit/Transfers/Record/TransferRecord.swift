import FerryHome
import Nearby
import NearbyResources

/// All that this device knows of one item on its way to or from one other device.
///
/// `TransferTable` holds the records, and only `apply` changes one. The first group of properties is what
/// was decided, and is stored. The second is what is happening now, and is lost at a restart.
struct TransferRecord: Sendable {
  /// What began the transfer, which also says who looks after its source.
  enum Origin: Sendable {
    /// An item in the outbox.
    case outbox(OutboxPath)
    /// Paths that were given to `ferry send`.
    case send(SendOrder)
    /// Files that another Ferry has offered.
    case offer
    /// A text, a stream or a gateway's transfer. It cannot outlive its command, so it is never stored.
    case momentary
  }

  /// What a user wants.
  enum Wish: Equatable, Sendable {
    case go, pause
    case cancel(Cause)

    var isCancel: Bool { self != .go && self != .pause }
  }

  /// Why a transfer was cancelled. The raw value is stored.
  enum Cause: String, Sendable {
    case user, peer, removed, readdressed, untrusted, forgotten, disallowed
  }

  /// How it ended. A cancel is final: if the user wants the item after all, a new record takes its place.
  enum Outcome: Equatable, Sendable {
    case arrived, cancelled
    /// It stays where it is, for this reason, until it changes or is resumed.
    indirect case held(String)
    /// The same, but it lacks the user's word on where it goes, which no change to it can give.
    indirect case unconfirmed(String)
  }

  enum Stage: Equatable, Sendable {
    /// Its source is not ready, or its sender has been away for long.
    case idle
    /// Between two attempts.
    case resting
    /// It waits its turn in a `DeviceQueue`.
    case queued
    case running(attempt: Int)
  }

  let resource: ResourceID
  /// The state of the source that was last ready or offered. 0 if none is known.
  var version: UInt128 = 0
  /// The state of the source that `outcome` is about. 0 for whichever is found next.
  var outcomeVersion: UInt128 = 0
  let id: TransferID
  let flow: Flow
  let origin: Origin
  var name: String
  var size = ItemSize()
  var bytes: Int64 = 0
  /// Lower goes first. It is negative after `ferry first`.
  var rank: Int64
  /// When `expired` is due, in seconds since 1970.
  var expiry: Int64 = .max
  var outcome: Outcome?
  var wish: Wish = .go
  /// It was cancelled here, and the other device has not yet said that it has heard.
  var isUntold: Bool = false
  /// A person here has said yes to it: by accepting an offer, or by resuming an item that was held.
  var wasAsked: Bool = false

  var stage: Stage = .idle
  var delay: Delay?
  var bytesPerSecond: Int64?
  var isFlowing: Bool = false
  var isPausedByPeer: Bool = false
  /// A user waits for it in this command.
  var isAttended: Bool = false
  /// It has had an event, and so will have a last one.
  var isShown: Bool = false
  /// The other device may have heard of it, in this run or an earlier one.
  var mayBeKnown: Bool = false
  /// Its arrival may be in the history already.
  var mayBeLogged: Bool = false
  /// Its item has left the outbox.
  var isReleased: Bool = false

  var isOutgoing: Bool { flow.direction == .outgoing }
  var isStored: Bool { if case .momentary = origin { false } else { true } }
  var isInOutbox: Bool { if case .outbox = origin { true } else { false } }
  var order: SendOrder? { if case .send(let order) = origin { order } else { nil } }
  var attempt: Int? { if case .running(let attempt) = stage { attempt } else { nil } }

  /// It has not ended, or it was resumed after a cancel and waits for the other device to hear of that cancel.
  var isOpen: Bool { !wish.isCancel && (outcome == nil || outcome == .cancelled) }
  var isHeld: Bool { isInOutbox && !isReleased && !isOpen && outcome != nil && outcome != .arrived }
  var mayBeOffered: Bool { stage == .queued && wish == .go && !isPausedByPeer }

  var holdReason: String? {
    switch isHeld ? outcome : nil {
    case .held(let reason), .unconfirmed(let reason): reason
    case .cancelled: wish == .cancel(.peer) ? "it was cancelled on the other device" : "it was cancelled"
    case .arrived, nil: nil
    }
  }

  /// A cancel is said once its outcome is certain, and it is known which version the user meant.
  var hasCancelToSay: Bool {
    isUntold && outcome == .cancelled && (outcomeVersion != 0 || isReleased || !isInOutbox)
  }

  /// The outbox item, or the queued send that the outbox treats as one.
  var item: OutboxPath? {
    if case .outbox(let path) = origin { return path }
    guard let order, order.isQueued, !isAttended else { return nil }
    return OutboxPath(folder: nil, name: order.name, queued: order)
  }

  /// Nothing depends on it any more. A receiver keeps a cancel until it expires, to refuse the item if it comes again.
  var isFinished: Bool {
    guard outcome != nil, !isUntold else { return false }
    if isInOutbox { return isReleased }
    return isOutgoing || expiry == .max
  }
}

extension DeviceID {
  /// Stands for the device of an outbox item that has none yet.
  static let nobody = DeviceID(kind: .native, text: "")
}

struct ItemSize: Sendable {
  /// Nil for a stream, and until the source has been read.
  var bytes: Int64?
  var entries: Int = 1
  /// The entries that are not folders. It is not stored.
  var files: Int?
}

/// Why a transfer that will go on is not moving.
indirect enum Delay: Equatable, Sendable {
  case deviceAway, awaitingConsent, slowToBegin
  case failure(NearbyError)
  case note(String)

  static let settling = Delay.note("settling")

  var words: String {
    switch self {
    case .deviceAway: "waiting for the device to appear"
    case .awaitingConsent: "waiting to be accepted"
    case .slowToBegin: "waiting for the device to begin"
    case .failure(let error): error.message
    case .note(let words): words
    }
  }

  /// Retries repeat a failure in slightly other words, which is no news.
  func repeats(_ earlier: Delay?) -> Bool {
    guard case .failure(let new) = self, case .failure(let old) = earlier else { return self == earlier }
    return new.code == old.code
  }
}

extension TransferRecord.Cause {
  var words: String {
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
