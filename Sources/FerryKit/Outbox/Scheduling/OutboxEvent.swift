import FerryHome
import NearbyResources

/// An input to `OutboxScheduler`. The cases are listed in the order in which a new file causes them.
enum OutboxEvent: Sendable {
  /// These items were created, changed or removed.
  case noticed([ItemNotice])
  /// The watcher has scanned the whole outbox. An item that is not listed has gone, unless its `@NAME` folder
  /// is in `unread`.
  case listed([ItemNotice], unread: Set<[UInt8]>)
  case timerFired
  /// These items may have changed without an inotify event, and must be inspected again.
  case mayHaveChanged([OutboxPath])
  /// One `OutboxAction.inspect` has finished, with these findings.
  case inspected([(key: ItemKey, finding: InspectionFinding)], areFolders: Bool)
  /// The registry has stored these updates to the outbox's transfers.
  case transfersUpdated([(record: TransferRecord, update: OwnerUpdate)])
  /// One `OutboxAction.archive` has finished, with these results.
  case archived([(key: ItemKey, result: ArchiveResult)], areLarge: Bool)

  case devicesChanged([Device])
  /// The search for the device or group that `--to` names has found it, or has a new reason why it has not.
  case resolved(Addressees.Chosen)
}

/// A report that one item exists, has changed or has gone.
struct ItemNotice: Sendable {
  let path: OutboxPath
  /// The item's current status, or nil if the item has gone.
  var appearance: ItemAppearance?
  /// How often a writer has closed the item since the last notice. Nil means that a scan found the item, and
  /// not inotify.
  var closes: Int?
  /// Whether the item was moved in from outside the outbox.
  var wasMovedIn: Bool = false
}

/// A copy of the scheduler's facts about an item, for inspecting, opening or archiving the item on another
/// thread.
struct ItemJob: Sendable {
  let key: ItemKey
  let path: OutboxPath
  var history: ItemHistory
  let devices: [DeviceID]
  let isFolder: Bool
}

/// What `Inspector` found when it scanned one item: whether the item is ready to send, must wait, is empty,
/// has gone or cannot be read, and how long the scan took.
struct InspectionFinding: Sendable {
  /// Whether an item can be sent. The `UInt128` values are the item's version.
  enum Verdict: Sendable {
    /// The item can be sent. `holders` are the devices that it came from or was forwarded to. For a kept
    /// folder, `list` is the scanned tree, and the last value has the paths of the unsettled files that the
    /// tree omits.
    case ready(UInt128, ItemSize, holders: [DeviceID], list: SourceTree? = nil, unsettledPaths: [String] = [])
    /// The item has not settled, and must be inspected again after `wait`.
    case notYet(UInt128, wait: Duration, reason: String)
    /// The item is a folder without files, which stays in the outbox.
    case empty
    case gone
    case failed(String)
  }

  let verdict: Verdict
  /// How long the inspection took.
  var cost: Duration = .zero
}

/// Whether a delivered item has moved to Sent and, if not, whether the move is tried again.
enum ArchiveResult: Equatable, Sendable {
  case moved
  /// The item cannot move yet, for the given reason. It is tried again without a warning.
  case deferred(String)
  /// The move failed with the given error. It is tried again after a warning.
  case failed(String)
  /// The file system of Sent can never store the item as it is, so the item is held in the outbox.
  case impossible(String)

  static let changed: ArchiveResult = .deferred("it changed after it was sent")
}

extension ItemNotice {
  /// Creates the notice for a queued send. Its path is not watched, so it has no stamp until it is inspected.
  init(queued path: OutboxPath, isFolder: Bool) {
    self.init(path: path, appearance: ItemAppearance(stamp: 0, isFolder: isFolder))
  }
}
