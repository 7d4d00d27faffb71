import FerryHome
import NearbyResources

/// What the scheduler knows of one file or folder as a source. How it fares with each device is in its records.
struct OutboxItem {
  enum Stage { case ignored, settling, ready, retiring }

  let path: OutboxPath
  var appearance: ItemAppearance
  var stage: Stage = .settling
  var history = ItemHistory()
  /// Known from the time it is ready.
  var size = ItemSize()
  /// The devices that it came from or has been passed to.
  var holders: [DeviceID] = []
  /// Why it is not ready.
  var delay: Delay?
  /// When its timer is due.
  var due: ContinuousClock.Instant?
  /// Kept so that a failure that repeats is reported once.
  var lastFailure: String?
  /// A count, since a `RetryPolicy` for each item would take a quarter of its memory.
  var retries: UInt8 = 0
  /// The most bytes that an attempt has reached.
  var furthest: Int64 = 0
  /// What was seen under its name while it was being retired.
  var successor: ItemAppearance?

  /// Whether it is a kept folder with nothing in it to send.
  var isVacant: Bool { history.isKept && history.keeping != .undecided && history.version == nil }

  func travelsAlone(to deviceCount: Int) -> Bool {
    path.queued.map { $0.options.arrangement != .merge }
      ?? (deviceCount > 1 && size.bytes ?? 0 > OutboxLimits.sharedAloneBytes)
  }

  /// Longer each time, and never so short that looking at a huge folder takes most of the time.
  mutating func nextPause() -> Duration {
    var policy = RetryPolicy()
    for _ in 0..<retries { _ = policy.nextPause() }
    retries += retries < .max ? 1 : 0
    return max(policy.nextPause(), history.cost * 4)
  }

  mutating func identify(as fingerprint: UInt128, at now: ContinuousClock.Instant) {
    if history.version?.fingerprint != fingerprint { history.version = (fingerprint, now) }
  }
}

/// What a glance at an item's name and status shows.
struct ItemAppearance: Equatable, Sendable {
  enum Exclusion: String, Sendable {
    case special = "it is a pipe, socket or device"
    case unfinished = "it is unfinished, and goes when it gets its real name"
    case pattern = "its name matches an ignore pattern"
    case excluded = "its name matches an exclude pattern"
  }

  var stamp: UInt64
  var isFolder: Bool = false
  /// A folder whose last change was to its names. Moving it here would have set only its change time.
  var looksMadeHere: Bool = false
  var ignoredBecause: Exclusion?
}

/// What the outbox has seen of an item so far, from which `Inspector` judges whether it is finished.
struct ItemHistory: Sendable {
  var lastHint: ContinuousClock.Instant?
  /// Its state at the last inspection, and since when it has been so.
  var version: (fingerprint: UInt128, since: ContinuousClock.Instant)?
  var lastInspection: ContinuousClock.Instant?
  /// How long the last inspection took.
  var cost: Duration = .zero
  /// For a kept folder, the files of that version, which retire whatever has been added since.
  var list: SourceTree?
  /// Exclude patterns for the files of a kept folder that are still being written, and no part of that version.
  var restless: [String] = []
  /// How often a writer has closed it.
  var closes: Int = 0
  var wasMovedIn: Bool = false
  /// Nil for an item that leaves as a whole.
  var keeping: Keeping?

  var isKept: Bool { keeping != nil }
}
