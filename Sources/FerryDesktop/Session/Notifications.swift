import CFerryAdwaita
import FerryKit
import NearbyPlatform

/// Shows desktop notifications with buttons, for `NoticePresenter`. Without a notification server it shows
/// nothing.
///
/// It calls `org.freedesktop.Notifications` directly. `GNotification` passes a body to some desktops as
/// markup and to others as text, so a file's name could not be escaped correctly.
@MainActor final class Notifications {
  struct Button {
    let label: String
    /// The action, which gets a token if the desktop has sent one.
    let perform: @MainActor (ActivationToken?) -> Void
  }

  private struct Shown {
    let id: UInt32
    let buttons: [Button]
    var token: ActivationToken?
  }

  /// The most notifications that stay open. A desktop may keep notifications for ever, so the oldest is
  /// closed beyond this number, which frees its buttons.
  private static let maxShown: Int = 100

  private let server = try? BusProxy("org.freedesktop.Notifications")
  private var shown: [Shown] = []

  init() {
    server?.object.handle("g-signal") { [weak self] arguments in
      self?.handle(String(cString: g_value_get_string(arguments[1])), g_value_get_variant(arguments[2]))
      return false
    }
    // When the server exits, its notifications are forgotten, because the next server reuses their IDs.
    server?.object.on("notify::g-name-owner") { [weak self] in
      if self?.server?.object.text("g-name-owner") == "" { self?.shown = [] }
    }
  }

  /// Shows a notification. The first button is the action for a click on the notification itself. If
  /// `lasting` is given, the notification does not time out, and is closed when `lasting` returns.
  func show(_ notice: Notice, buttons: [Button], lasting: (() async throws -> Void)? = nil) async {
    let actions: [String] = buttons.enumerated().flatMap { index, button in [Self.key(index), button.label] }
    let arguments: OpaquePointer = ferry_notify_arguments(
      Application.id, notice.summary, Notice.markup(of: notice.body), Variant.list(actions),
      lasting == nil ? -1 : 0)
    guard let id = try? await server?.call("Notify", arguments) else { return }
    shown.append(Shown(id: id, buttons: buttons))
    if shown.count > Self.maxShown { close(shown[0].id) }
    guard let lasting else { return }
    try? await lasting()
    close(id)
  }

  /// Closes every notification. The application calls it when it quits, because the buttons would then do
  /// nothing.
  func closeAll() { for notification in shown { close(notification.id) } }

  private func close(_ id: UInt32) {
    guard let index = shown.firstIndex(where: { $0.id == id }) else { return }
    shown.remove(at: index)
    server?.send("CloseNotification", Variant.tuple(g_variant_new_uint32(id)))
  }

  private func handle(_ signal: String, _ values: OpaquePointer) {
    guard let index = shown.firstIndex(where: { $0.id == Variant.number(in: values, at: 0) }) else { return }
    let notification: Shown = shown[index]
    let text: String? = Variant.text(in: values, at: 1)
    switch signal {
    case "NotificationClosed": shown.remove(at: index)
    // The desktop sends the token just before the action.
    case "ActivationToken": shown[index].token = text.map { ActivationToken(text: $0) }
    case "ActionInvoked":
      close(notification.id)
      guard let pressed = notification.buttons.indices.first(where: { Self.key($0) == text }) else { return }
      notification.buttons[pressed].perform(notification.token)
    default: break
    }
  }

  /// Returns the D-Bus action key of the button at `index`. The key "default" means a click on the
  /// notification.
  private static func key(_ index: Int) -> String { index == 0 ? "default" : "button-\(index)" }
}
