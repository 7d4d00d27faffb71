import CFerryAdwaita
import NearbyPlatform

/// A question over a window. Its heading and body are plain text.
@MainActor struct Dialog {
  let widget: Widget
  /// Whether the user chose the action, once they have chosen.
  let answer = Watched<Bool?>(nil)

  /// Without `action` it only tells.
  init(
    over parent: Widget?, _ heading: String, _ body: String, action: String? = nil,
    isDestructive: Bool = false,
    dismissal: String? = nil, content: Widget? = nil
  ) {
    widget = Widget(retaining: adw_message_dialog_new(parent?.pointer(), heading, body))
    widget.set("extra-child", content)
    adw_message_dialog_add_response(
      widget.pointer(), "close", dismissal ?? (action == nil ? "_Close" : "_Cancel"))
    if let action {
      adw_message_dialog_add_response(widget.pointer(), "action", action)
      adw_message_dialog_set_response_appearance(
        widget.pointer(), "action", isDestructive ? ADW_RESPONSE_DESTRUCTIVE : ADW_RESPONSE_SUGGESTED)
    }
    widget.answer("response") { [answer] arguments in
      let isAction: Bool = String(cString: g_value_get_string(arguments[0])) == "action"
      answer.update { $0 = $0 ?? isAction }
      return false
    }
  }

  func allowAction(_ isAllowed: Bool) {
    adw_message_dialog_set_response_enabled(widget.pointer(), "action", isAllowed ? 1 : 0)
  }

  @discardableResult
  func ask() async throws -> Bool {
    gtk_window_present(widget.pointer())
    defer { gtk_window_destroy(widget.pointer()) }
    return try await answer.first { @Sendable in $0 }
  }
}

/// Lets the user pick files or folders. Empty if they cancel.
@MainActor func choosePaths(
  over parent: Widget?, _ title: String, action: String, folders: Bool, several: Bool = true
) async throws -> [LocalPath] {
  let chooser = Object(
    taking: gtk_file_chooser_native_new(
      title, parent?.pointer(),
      folders ? GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER : GTK_FILE_CHOOSER_ACTION_OPEN, action, nil))
  chooser.set("select-multiple", several)
  chooser.set("modal", true)
  let response = Watched<Int32?>(nil)
  chooser.answer("response") { arguments in
    response.set(g_value_get_int(arguments[0]))
    return false
  }
  gtk_native_dialog_show(chooser.pointer())
  guard try await response.first({ @Sendable in $0 }) == GTK_RESPONSE_ACCEPT.rawValue else { return [] }
  let files = Object(taking: gtk_file_chooser_get_files(chooser.pointer()))
  return (0..<g_list_model_get_n_items(files.pointer())).compactMap { index in
    let file = Object(taking: g_list_model_get_item(files.pointer(), index))
    return withExtendedLifetime(file) { LocalPath(taking: g_file_get_path(file.pointer())) }
  }
}
