import NearbyPlatform

/// Shows notices through the window's program if that runs, or else through `notify-send`. A flood is cut short.
final class DesktopNotifier: Sendable {
  private let isEnabled: Watched<Bool>
  private let hasProgram = Watched<Bool>(true)
  private let queue = TaskQueue(width: 1, depth: KitLimits.queuedNotifications)
  /// What each window has yet to be told. Only the newest is told anything.
  private let windows = Locked<[Watched<[Notice]>]>([])

  init(isEnabled: Bool) { self.isEnabled = Watched(isEnabled) }

  func setEnabled(_ isOn: Bool) { isEnabled.set(isOn) }

  func show(_ notice: Notice) {
    guard isEnabled.value else { return }
    if let window = windows.withLock({ $0.last }) {
      return window.update { if $0.count < KitLimits.pendingOffers { $0.append(notice) } }
    }
    guard hasProgram.value else { return }
    // `notify-send` expands backslashes in the body.
    let body: String = Notice.markup(of: notice.bodyWithCommand).unicodeScalars
      .map { $0 == "\\" ? "\\\\" : String($0) }.joined()
    let arguments: [String] = ["notify-send", "--app-name=Ferry", "--", notice.summary, body]
    queue.add {
      do {
        _ = try await abandoningOnCancel { try ChildProcess(arguments, silenced: true).wait() }
      } catch {
        if (error as? SystemError)?.isMissing == true { self.hasProgram.set(false) }
      }
    }
  }

  /// While `body` runs, notices gather for it instead of being shown.
  func diverting(to body: (Watched<[Notice]>) async throws -> Void) async rethrows {
    let notices = Watched<[Notice]>([])
    windows.withLock { $0.append(notices) }
    defer { windows.withLock { $0.removeAll { $0 === notices } } }
    try await body(notices)
  }

  @Sendable func run() async { try? await queue.stopping { try await untilCancelled() } }
}
