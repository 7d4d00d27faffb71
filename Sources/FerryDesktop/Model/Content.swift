import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform

/// What the user has dropped, pasted or chosen to send. The views create it, and `Commands.send` turns it
/// into a `Handover` for the service.
@MainActor enum Content {
  case paths([LocalPath])
  case text(String)
  case image(texture: Object)

  /// Reads a dropped or pasted value, which must be a text, a list of files or a texture. Returns nil if the
  /// value is empty.
  init?(_ value: UnsafePointer<GValue>) {
    if value.pointee.g_type == ferry_string_type() {
      guard let text = g_value_get_string(value), text.pointee != 0 else { return nil }
      self = .text(String(cString: text))
    } else if value.pointee.g_type == gdk_file_list_get_type() {
      guard let first = g_value_get_boxed(value)?.assumingMemoryBound(to: GSList.self) else { return nil }
      self.init(files: sequence(first: first) { $0.pointee.next }.map { OpaquePointer($0.pointee.data) })
    } else {
      guard let texture = g_value_get_object(value) else { return nil }
      self = .image(texture: Object(retaining: texture))
    }
  }

  /// Reads a list of `GFile` objects. GTK also delivers web URLs this way, and a list of only those becomes a
  /// text. Any other URI without a local path is kept as a path, so that the send fails with its name.
  init(files: [OpaquePointer?]) {
    let uris: [String] = files.compactMap { String(taking: g_file_get_uri($0)) }
    if uris.allSatisfy({ $0.hasPrefix("http://") || $0.hasPrefix("https://") }) {
      self = .text(uris.joined(separator: "\n"))
    } else {
      self = .paths(
        zip(files, uris).map { file, uri in LocalPath(taking: g_file_get_path(file)) ?? LocalPath(uri) })
    }
  }

  /// A short description for messages, such as "3 items" or "an image".
  var summary: String {
    switch self {
    case .paths(let paths): paths.count == 1 ? "“\(printable(paths[0].name))”" : counted(paths.count, "item")
    case .text: "a text"
    case .image: "an image"
    }
  }

  /// Returns the content in the form that the service takes. An image is first saved as a file in `folder`.
  /// So is a text if `mustWait` is set, because only files stay queued across restarts.
  func handover(keepingIn folder: LocalPath, mustWait: Bool) async throws -> Handover {
    switch self {
    case .paths(let paths): .paths(paths)
    case .text(let text) where mustWait:
      try await Self.saveFile("Text", "txt", in: folder) { Array(text.utf8) }
    case .text(let text): .text(text)
    case .image(let texture):
      try await Self.saveFile("Image", "png", in: folder) {
        // A texture is immutable, so it is safe to read off the main thread.
        let png: OpaquePointer = gdk_texture_save_to_png_bytes(OpaquePointer(texture.raw))
        defer { g_bytes_unref(png) }
        return Array(
          UnsafeRawBufferPointer(start: g_bytes_get_data(png, nil), count: Int(g_bytes_get_size(png))))
      }
    }
  }

  /// Writes `bytes` to a new file in `folder` that is named after the current time, and returns its handover.
  private static func saveFile(
    _ stem: String, _ suffix: String, in folder: LocalPath, bytes: @escaping @Sendable () -> [UInt8]
  ) async throws -> Handover {
    let time: FileTime = .now
    let name: [UInt8] = Array(
      "\(stem) \(localTime(time.seconds, as: "%F %H-%M-%S")).\(time.nanoseconds / 1_000_000).\(suffix)".utf8)
    try await onBlockingThreads {
      let file: File = try Directory(creating: folder).createFile(name)
      try bytes().withUnsafeBytes { try file.write($0, at: 0) }
      try file.flush()
    }
    return .paths([folder.appending(name)])
  }
}
