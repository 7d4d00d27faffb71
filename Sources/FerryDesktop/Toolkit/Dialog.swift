import CFerryAdwaita
import NearbyPlatform

/// A modal message dialog with a close button and at most one action button. The views and `Commands` use it
/// for questions and errors. Its heading and body are plain text, so a name in them cannot inject markup.
@MainActor struct Dialog {
  let widget: Widget
  /// The user's answer: true for the action, false for closing the dialog, and nil until they have chosen.
  let answer = Watched<Bool?>(nil)

  /// Creates the dialog without showing it. `action` is the label of the action button, and without it the
  /// dialog only informs. `content` is an extra widget below the body.
  init(
    over parent: Widget?, _ heading: String, _ body: String, action: String? = nil,
    isDestructive: Bool = false,
    closeLabel: String? = nil, content: Widget? = nil
  ) {
    widget = Widget(retaining: adw_message_dialog_new(parent?.pointer(), heading, body))
    widget.set("extra-child", content)
    adw_message_dialog_add_response(
      widget.pointer(), "close", closeLabel ?? (action == nil ? "_Close" : "_Cancel"))
    if let action {
      adw_message_dialog_add_response(widget.pointer(), "action", action)
      adw_message_dialog_set_response_appearance(
        widget.pointer(), "action", isDestructive ? ADW_RESPONSE_DESTRUCTIVE : ADW_RESPONSE_SUGGESTED)
    }
    widget.handle("response") { [answer] arguments in
      let isAction: Bool = String(cString: g_value_get_string(arguments[0])) == "action"
      answer.update { $0 = $0 ?? isAction }
      return false
    }
  }

  func allowAction(_ isAllowed: Bool) {
    adw_message_dialog_set_response_enabled(widget.pointer(), "action", isAllowed ? 1 : 0)
  }

  /// Shows the dialog, and returns whether the user chose the action. The dialog closes when the call ends,
  /// also on cancellation.
  @discardableResult
  func ask() async throws -> Bool {
    gtk_window_present(widget.pointer())
    defer { gtk_window_destroy(widget.pointer()) }
    return try await answer.first { @Sendable in $0 }
  }
}
