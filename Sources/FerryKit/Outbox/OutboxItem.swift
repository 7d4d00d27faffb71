import FerryHome
import NearbyPlatform

/// What the outbox knows of one file or folder in it.
struct OutboxItem {
  /// The item's way to one device.
  enum Leg {
    case queued
    /// `isSending` once the transfer shows in `ferry status` by itself.
    case working(Task<Void, Never>, isSending: Bool)
    case resting(Task<Void, Never>)

    func stop() {
      switch self {
      case .queued: break
      case .working(let task, _), .resting(let task): task.cancel()
      }
    }
  }

  /// Stands for every device in `outcomes`, for an item that the user cancelled before it went.
  static let anyDevice: String = "*"

  var stamp: UInt64
  var isFolder: Bool
  var ignoredBecause: String?
  var history: Readiness.History = Readiness.History()
  var legs: [DeviceID: Leg] = [:]
  /// By the device's ID as text.
  var outcomes: [String: Outcome] = [:]
  /// Why it has not gone yet, if that is not just the queue or an absent device.
  var note: String?
  /// Kept so that a failure that repeats is reported once.
  var lastFailure: String?
  var backoff: RetryPolicy = RetryPolicy()
  /// When it was last scanned, and how long that took.
  var lastLook: (time: ContinuousClock.Instant, cost: Duration)?
  var isRetiring: Bool = false

  init(_ status: FileStatus) {
    stamp = status.stamp
    isFolder = status.kind == .directory
  }

  /// Whether a folder with nothing under way should be scanned again. A change deep inside raises no hint.
  var isDueForLook: Bool {
    guard isFolder, legs.isEmpty, let lastLook else { return false }
    return .now - lastLook.time >= max(OutboxLimits.watchedScanInterval / 2, lastLook.cost * 50)
  }

  /// Longer each time, and never so short that looking at a huge folder takes most of the time.
  mutating func nextPause() -> Duration { max(backoff.nextPause(), (lastLook?.cost ?? .zero) * 4) }

  /// How this version of the item fared with a device.
  func outcome(for device: DeviceID, fingerprint: [UInt8]) -> Outcome? {
    [outcomes[device.description], outcomes[Self.anyDevice]].lazy.compactMap { $0 }.first {
      $0.fingerprint == fingerprint
    }
  }
}

extension OutboxRules {
  func reasonToIgnore(_ name: [UInt8], _ status: FileStatus) -> String? {
    if status.kind == .special { return "it is a pipe, socket or device" }
    if matchesAnyGlob(name, unfinished) { return "it is unfinished, and goes when it gets its real name" }
    return matchesAnyGlob(name, ignore) ? "its name matches an ignore pattern" : nil
  }
}
