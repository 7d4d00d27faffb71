import CFerryAdwaita
import FerryKit
import NearbyPlatform

/// Notifications with buttons.
///
/// `GNotification` will not do: it hands a body to some desktops as markup and to others as text.
@MainActor final class Notifications {
  struct Button {
    let label: String
    let perform: @MainActor () -> Void
  }

  /// A desktop may keep notifications for ever. The buttons of older ones than these go with them.
  private static let kept: Int = 100

  private let server = try? BusProxy("org.freedesktop.Notifications")
  private var shown: [(id: UInt32, buttons: [Button])] = []

  init() {
    server?.object.answer("g-signal") { [weak self] arguments in
      self?.handle(String(cString: g_value_get_string(arguments[1])), g_value_get_variant(arguments[2]))
      return false
    }
    // The next server uses the same numbers for other notifications.
    server?.object.on("notify::g-name-owner") { [weak self] in
      if self?.server?.object.text("g-name-owner") == "" { self?.shown = [] }
    }
  }

  /// The first button is what a click on the notification itself does. With `lasting`, it stays until that returns.
  func show(_ notice: Notice, buttons: [Button], lasting: (() async throws -> Void)? = nil) async {
    let actions: [String] = buttons.enumerated().flatMap { [Self.key($0), $1.label] }
    let arguments: OpaquePointer = ferry_notify_arguments(
      Application.id, notice.summary, Notice.markup(of: notice.body), Variant.list(actions),
      lasting == nil ? -1 : 0)
    guard let id = try? await server?.call("Notify", arguments) else { return }
    shown.append((id, buttons))
    if shown.count > Self.kept { close(shown[0].id) }
    guard let lasting else { return }
    try? await lasting()
    close(id)
  }

  /// Their buttons would do nothing once this program has gone.
  func closeAll() { for (id, _) in shown { close(id) } }

  private func close(_ id: UInt32) {
    guard let index = shown.firstIndex(where: { $0.id == id }) else { return }
    shown.remove(at: index)
    server?.tell("CloseNotification", Variant.tuple(g_variant_new_uint32(id)))
  }

  private func handle(_ signal: String, _ values: OpaquePointer) {
    guard let index = shown.firstIndex(where: { $0.id == Variant.number(in: values, at: 0) }) else { return }
    if signal == "NotificationClosed" { shown.remove(at: index) }
    guard signal == "ActionInvoked" else { return }
    let (id, buttons): (UInt32, [Button]) = shown[index]
    close(id)
    buttons.enumerated().first { Self.key($0.offset) == Variant.text(in: values, at: 1) }?.element.perform()
  }

  private static func key(_ index: Int) -> String { index == 0 ? "default" : "button-\(index)" }
}
