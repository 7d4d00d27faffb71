import NearbyPlatform

/// Shows desktop notifications for a service, through `ferry-desktop` if that is connected and otherwise
/// through `notify-send`. Its queues are bounded, so the excess of a flood of notices is discarded.
final class DesktopNotifier: Sendable {
  private let isEnabled: Watched<Bool>
  /// Whether `notify-send` may be installed. It becomes false once the program is found to be missing.
  private let hasNotifySend = Watched<Bool>(true)
  private let queue = TaskQueue(width: 1, depth: KitLimits.queuedNotifications)
  /// The undelivered notices of each connected window. New notices go only to the window that connected last.
  private let windows = Locked<[Watched<[Notice]>]>([])

  init(isEnabled: Bool) { self.isEnabled = Watched(isEnabled) }

  func setEnabled(_ isOn: Bool) { isEnabled.set(isOn) }

  func show(_ notice: Notice) {
    guard isEnabled.value else { return }
    if let window = windows.withLock({ $0.last }) {
      window.update { if $0.count < KitLimits.pendingOffers { $0.append(notice) } }
      return
    }
    guard hasNotifySend.value else { return }
    // `notify-send` interprets backslash escapes in the body, so each backslash is doubled.
    let body: String = Notice.markup(of: notice.bodyWithCommand).unicodeScalars
      .map { $0 == "\\" ? "\\\\" : String($0) }.joined()
    let arguments: [String] = ["notify-send", "--app-name=Ferry", "--", notice.summary, body]
    queue.add {
      do {
        _ = try await detachingOnCancel { try ChildProcess(arguments, silenced: true).wait() }
      } catch {
        if (error as? SystemError)?.isMissing == true { self.hasNotifySend.set(false) }
      }
    }
  }

  /// Runs `body` with a list that collects all new notices. Meanwhile no notice goes to `notify-send`.
  func diverting(to body: (Watched<[Notice]>) async throws -> Void) async rethrows {
    let notices = Watched<[Notice]>([])
    windows.withLock { $0.append(notices) }
    defer { windows.withLock { $0.removeAll { $0 === notices } } }
    try await body(notices)
  }

  /// Waits until the task is cancelled, and then stops the queue of `notify-send` calls.
  @Sendable func run() async { try? await queue.stopping { try await untilCancelled() } }
}
