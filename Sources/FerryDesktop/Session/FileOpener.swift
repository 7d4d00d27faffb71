import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// Hands files to the desktop's other programs.
@MainActor enum FileOpener {
  static func open(_ path: LocalPath) async throws {
    let address: String = try address(of: path)
    let context = Object(taking: gdk_display_get_app_launch_context(gdk_display_get_default()))
    let result: Object = try await completion {
      g_app_info_launch_default_for_uri_async(address, context.pointer(), nil, $0, $1)
    }
    try checked { g_app_info_launch_default_for_uri_finish(result.pointer(), $0) }
  }

  /// Selects it in the file manager, or failing that opens its folder.
  static func reveal(_ path: LocalPath) async throws {
    let address: String = try address(of: path)
    do {
      try await BusProxy("org.freedesktop.FileManager1").call(
        "ShowItems", Variant.tuple(Variant.list([address]), g_variant_new_string("")))
    } catch {
      try await open(path.parent)
    }
  }

  private static func address(of path: LocalPath) throws(FerryError) -> String {
    guard access(path.cString, F_OK) == 0 else {
      throw FerryError(.failed, "“\(printable(path.name))” has been moved or deleted.")
    }
    return String(taking: try checked { g_filename_to_uri(path.cString, nil, $0) }) ?? ""
  }
}
