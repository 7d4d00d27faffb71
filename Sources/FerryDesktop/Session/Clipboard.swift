import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// The desktop's clipboard, from which `DeviceTile` pastes and to which `Commands` copies.
@MainActor enum Clipboard {
  static var source: ContentSource { .clipboard(Object(retaining: clipboard)) }

  private static var clipboard: OpaquePointer { gdk_display_get_clipboard(gdk_display_get_default()) }

  /// Copies `text` in answer to a click or a key in one of this program's windows.
  static func copy(_ text: String) { gdk_clipboard_set_text(clipboard, text) }

  /// Copies `text` in answer to something outside this program's windows, such as a notification's button.
  ///
  /// Wayland ignores GTK's request then, because it must come from the focused window and name a recent click
  /// or key there. `wl-copy` knows each compositor's way for other programs.
  static func copyFromBackground(_ text: String) async throws {
    guard Object(retaining: gdk_display_get_default()).typeName == "GdkWaylandDisplay" else {
      return copy(text)
    }
    let command: [String] = ["wl-copy", "--type", "text/plain;charset=utf-8"]
    let flags = GSubprocessFlags(
      G_SUBPROCESS_FLAGS_STDIN_PIPE.rawValue | G_SUBPROCESS_FLAGS_STDOUT_SILENCE.rawValue)
    let started: OpaquePointer? = withStringList(command.map { Array($0.utf8CString) }) {
      g_subprocess_newv(asConstList($0), flags, nil)
    }
    guard let started else {
      throw FerryError(.failed, "cannot run wl-copy. Install the package wl-clipboard.")
    }
    let copier = Object(taking: started)
    let result: Object = try await completion {
      g_subprocess_communicate_utf8_async(copier.pointer(), text, nil, $0, $1)
    }
    try checked { g_subprocess_communicate_utf8_finish(copier.pointer(), result.pointer(), nil, nil, $0) }
    guard g_subprocess_get_successful(copier.pointer()) != 0 else {
      throw FerryError(.failed, "the desktop did not take the text. Copy it from the window’s history.")
    }
  }
}
