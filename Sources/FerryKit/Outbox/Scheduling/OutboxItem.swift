import FerryHome
import NearbyResources

/// One file or folder that the outbox is to send, and how far it has got with settling and archiving.
///
/// `OutboxScheduler` owns the items. The state of an item's transfer to each device is not here, but in the
/// item's `TransferRecord`s.
struct OutboxItem {
  enum Stage { case ignored, settling, ready, archiving }

  let path: OutboxPath
  var appearance: ItemAppearance
  var stage: Stage = .settling
  var history = ItemHistory()
  /// The item's size, which is valid once the item is ready.
  var size = ItemSize()
  /// The devices that the item came from or was forwarded to, according to `LoopGuard`.
  var holders: [DeviceID] = []
  /// Why the item is not ready.
  var delay: Delay?
  /// When the item's timer is due, or nil if no timer is set.
  var due: ContinuousClock.Instant?
  /// The last failure that was reported for the item, so that a repeated failure is reported only once.
  var lastFailure: String?
  /// The number of retries so far. A whole `RetryPolicy` would take a quarter of the item's memory.
  var retries: UInt8 = 0
  /// The most bytes that any attempt has sent. An attempt that gets further resets `retries`.
  var furthest: Int64 = 0
  /// The status that the watcher last reported under the item's name while the item was being archived. It
  /// may belong to a new item, and is applied once archiving ends.
  var successor: ItemAppearance?

  /// Whether the item is a folder that stays in the outbox (see `KeptFolderKind`) and has nothing to send.
  var isVacant: Bool { history.isKept && history.keeping != .undecided && history.version == nil }

  /// Returns whether the item needs an offer of its own: a queued send that does not merge, or a large item
  /// for several devices.
  func needsOwnOffer(to deviceCount: Int) -> Bool {
    if let order = path.queued { return order.options.arrangement != .merge }
    return deviceCount > 1 && (size.bytes ?? 0) > OutboxLimits.sharedAloneBytes
  }

  /// Counts a retry and returns the delay before it. The delay grows with each retry, and is at least four
  /// times the last inspection's duration, so that a huge folder is not scanned most of the time.
  mutating func nextBackoff() -> Duration {
    var policy = RetryPolicy()
    for _ in 0..<retries { _ = policy.nextBackoff() }
    if retries < .max { retries += 1 }
    return max(policy.nextBackoff(), history.cost * 4)
  }

  /// Records the version that an inspection found. An unchanged version keeps the time at which it was first
  /// found.
  mutating func identify(as fingerprint: UInt128, at now: ContinuousClock.Instant) {
    if history.version?.fingerprint != fingerprint { history.version = (fingerprint, now) }
  }
}

/// What an item's name and status show, without a scan of its content.
struct ItemAppearance: Equatable, Sendable {
  /// Why an item is ignored. The raw value is shown to the user.
  enum Exclusion: String, Sendable {
    case special = "it is a pipe, socket or device"
    case unfinished = "it is unfinished, and goes when it gets its real name"
    case pattern = "its name matches an ignore pattern"
    case excluded = "its name matches an exclude pattern"
  }

  /// The item's `FileStatus.stamp`, which changes with any write or replacement.
  var stamp: UInt64
  var isFolder: Bool = false
  /// Whether the item is a folder whose change time equals its modification time, which suggests that it was
  /// created in the outbox. Moving a folder in updates only its change time.
  var looksMadeHere: Bool = false
  var ignoredBecause: Exclusion?
}

/// What the outbox has observed of an item so far, from which `Inspector` decides whether the item has
/// settled.
struct ItemHistory: Sendable {
  /// When inotify last reported a change to the item.
  var lastHint: ContinuousClock.Instant?
  /// The item's version at the last inspection, and when that version was first found.
  var version: (fingerprint: UInt128, since: ContinuousClock.Instant)?
  var lastInspection: ContinuousClock.Instant?
  /// How long the last inspection took.
  var cost: Duration = .zero
  /// The scanned tree of a kept folder's `version`. These files are archived even if more were added since.
  var list: SourceTree?
  /// The absolute paths of a kept folder's files that are still being written. They serve as exclude
  /// patterns, so those files are not part of `version`.
  var unsettledPaths: [String] = []
  /// How often a writer has closed the item.
  var closes: Int = 0
  var wasMovedIn: Bool = false
  /// The kind of kept folder that the item is, or nil for an item that is archived as a whole.
  var keeping: KeptFolderKind?

  var isKept: Bool { keeping != nil }
}
