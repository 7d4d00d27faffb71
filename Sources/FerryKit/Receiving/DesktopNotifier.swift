import NearbyPlatform

/// Shows offers and arrivals through `notify-send`, where that exists. A flood is cut short.
final class DesktopNotifier: Sendable {
  private let isEnabled: Watched<Bool>
  private let queue: TaskQueue = TaskQueue(width: 1, depth: KitLimits.queuedNotifications)

  init(isEnabled: Bool) { self.isEnabled = Watched(isEnabled) }

  /// Both texts must be printable.
  func show(_ summary: String, _ body: String) {
    guard isEnabled.value else { return }
    let arguments: [String] = ["notify-send", "--app-name=Ferry", "--", summary, Self.escaped(body)]
    queue.add {
      do {
        _ = try await abandoningOnCancel { try ChildProcess(arguments, silenced: true).wait() }
      } catch {
        if (error as? SystemError)?.isMissing == true { self.isEnabled.set(false) }
      }
    }
  }

  @Sendable func run() async { try? await queue.stopping { try await untilCancelled() } }

  /// `notify-send` expands backslashes in the body, and the desktop reads it as markup.
  private static func escaped(_ body: String) -> String {
    let escapes: [Unicode.Scalar: String] = ["&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\\"]
    return body.unicodeScalars.prefix(KitLimits.notificationLength).map { escapes[$0] ?? String($0) }.joined()
  }
}
