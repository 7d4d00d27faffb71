import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// Opens received files in the desktop's other programs, for `Commands`. Both calls throw a message for the
/// user if the file has been moved or deleted.
@MainActor enum FileOpener {
  static func open(_ path: LocalPath, token: ActivationToken?) async throws {
    let uri: String = try uri(of: path)
    let context: Object =
      token?.launchContext() ?? Object(taking: gdk_display_get_app_launch_context(gdk_display_get_default()))
    let result: Object = try await completion {
      g_app_info_launch_default_for_uri_async(uri, context.pointer(), nil, $0, $1)
    }
    try checked { g_app_info_launch_default_for_uri_finish(result.pointer(), $0) }
  }

  /// Selects the file in the file manager. If no file manager answers on D-Bus, opens the file's folder
  /// instead.
  static func reveal(_ path: LocalPath, token: ActivationToken?) async throws {
    let uri: String = try uri(of: path)
    do {
      try await BusProxy("org.freedesktop.FileManager1").call(
        "ShowItems", Variant.tuple(Variant.list([uri]), g_variant_new_string(token?.text ?? "")))
    } catch {
      try await open(path.parent, token: token)
    }
  }

  private static func uri(of path: LocalPath) throws(FerryError) -> String {
    guard access(path.cString, F_OK) == 0 else {
      throw FerryError(.failed, "“\(printable(path.name))” has been moved or deleted.")
    }
    return String(taking: try checked { g_filename_to_uri(path.cString, nil, $0) }) ?? ""
  }
}
