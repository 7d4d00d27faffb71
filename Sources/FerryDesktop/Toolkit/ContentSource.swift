import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// The clipboard or a drag that has been dropped, from which `DeviceTile` reads the `Content` to send. Another
/// program holds the data, and offers it in several formats.
@MainActor enum ContentSource {
  case clipboard(Object)
  case drop(Object)

  private static let uriList: String = "text/uri-list"

  /// The GTK types as which the data can be read, in order of preference. Text comes last, because a file
  /// manager also offers its files' names as text, and a browser offers an image's URL.
  var types: [GType] {
    let readable: OpaquePointer = gdk_content_formats_union_deserialize_gtypes(
      gdk_content_formats_ref(formats))
    defer { gdk_content_formats_unref(readable) }
    return [gdk_file_list_get_type(), gdk_texture_get_type(), ferry_string_type()].filter {
      gdk_content_formats_contain_gtype(readable, $0) != 0
    }
  }

  /// Reads the data. For a drop, it then tells the other program that the drag has ended.
  func read() async throws -> Content {
    var action = GdkDragAction(0)
    defer { if case .drop(let drop) = self { gdk_drop_finish(drop.pointer(), action) } }
    for type in types {
      guard let content = try await type == gdk_file_list_get_type() ? readFiles() : read(as: type) else {
        continue
      }
      action = GDK_ACTION_COPY
      return content
    }
    let subject: String = if case .drop = self { "what was dropped" } else { "the clipboard" }
    throw FerryError(.usage, "\(subject) holds no files, image or text.")
  }

  private var formats: OpaquePointer {
    switch self {
    case .clipboard(let clipboard): gdk_clipboard_get_formats(clipboard.pointer())
    case .drop(let drop): gdk_drop_get_formats(drop.pointer())
    }
  }

  /// Reads a list of files. GTK would ask xdg-desktop-portal for it, but version 1.16 of that refuses folders.
  /// So the plain list comes first. The portal is for a sandboxed program, whose paths may not exist here.
  private func readFiles() async throws -> Content? {
    guard gdk_content_formats_contain_mime_type(formats, Self.uriList) != 0 else {
      return try await read(as: gdk_file_list_get_type())
    }
    let listed: Content? = try await readURIList()
    guard case .paths(let paths)? = listed,
      await onBlockingThreads({ paths.contains { access($0.cString, F_OK) != 0 } })
    else { return listed }
    return (try? await read(as: gdk_file_list_get_type())) ?? listed
  }

  private func readURIList() async throws -> Content? {
    let opened: Object = try await completion { callback, data in
      withStringList([Array(Self.uriList.utf8CString)]) { list in
        let wanted = UnsafeMutablePointer(mutating: asConstList(list))
        switch self {
        case .clipboard(let clipboard):
          gdk_clipboard_read_async(clipboard.pointer(), wanted, G_PRIORITY_DEFAULT, nil, callback, data)
        case .drop(let drop):
          gdk_drop_read_async(drop.pointer(), wanted, G_PRIORITY_DEFAULT, nil, callback, data)
        }
      }
    }
    var format: UnsafePointer<CChar>?
    let bytes: UnsafeMutablePointer<GInputStream> = try checked { error in
      switch self {
      case .clipboard(let clipboard):
        gdk_clipboard_read_finish(clipboard.pointer(), opened.pointer(), &format, error)
      case .drop(let drop): gdk_drop_read_finish(drop.pointer(), opened.pointer(), &format, error)
      }
    }
    defer { g_object_unref(bytes) }
    let parsed: Object = try await completion {
      gdk_content_deserialize_async(
        bytes, Self.uriList, gdk_file_list_get_type(), G_PRIORITY_DEFAULT, nil, $0, $1)
    }
    var files = GValue()
    g_value_init(&files, gdk_file_list_get_type())
    defer { g_value_unset(&files) }
    try checked { gdk_content_deserialize_finish(parsed.pointer(), &files, $0) }
    return Content(&files)
  }

  /// Reads the data in the format that GTK prefers for `type`. Returns nil if it is empty.
  private func read(as type: GType) async throws -> Content? {
    let result: Object = try await completion { callback, data in
      switch self {
      case .clipboard(let clipboard):
        gdk_clipboard_read_value_async(clipboard.pointer(), type, G_PRIORITY_DEFAULT, nil, callback, data)
      case .drop(let drop):
        gdk_drop_read_value_async(drop.pointer(), type, G_PRIORITY_DEFAULT, nil, callback, data)
      }
    }
    // The result owns the value.
    defer { withExtendedLifetime(result) {} }
    let value: UnsafePointer<GValue> = try checked { error in
      switch self {
      case .clipboard(let clipboard):
        gdk_clipboard_read_value_finish(clipboard.pointer(), result.pointer(), error)
      case .drop(let drop): gdk_drop_read_value_finish(drop.pointer(), result.pointer(), error)
      }
    }
    return Content(value)
  }
}
