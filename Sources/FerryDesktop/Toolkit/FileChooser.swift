import CFerryAdwaita
import NearbyPlatform

/// Shows the desktop's file chooser, and returns the chosen files or folders. Returns an empty list if the
/// user cancels.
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
  chooser.handle("response") { arguments in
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
