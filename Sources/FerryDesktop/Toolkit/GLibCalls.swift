import CFerryAdwaita
import FerryHome
import NearbyPlatform

/// The `GError **` parameter through which a GLib function reports a failure.
typealias ErrorSlot = UnsafeMutablePointer<UnsafeMutablePointer<GError>?>

/// Makes GLib's main loop run the main actor's jobs. The loop watches the main dispatch queue's event
/// descriptor, and drains the queue whenever that descriptor is readable.
func runMainActorInMainLoop() {
  g_unix_fd_add(
    _dispatch_get_main_queue_handle_4CF(), G_IO_IN,
    { descriptor, _, _ in
      var count: UInt64 = 0
      _ = read(descriptor, &count, MemoryLayout<UInt64>.size)
      _dispatch_main_queue_callback_4CF(nil)
      return 1
    }, nil)
}

/// Runs a GLib call that reports failure through a `GError`, and returns its result or throws its message.
@discardableResult
func checked<Result>(_ call: (ErrorSlot) -> Result?) throws(FerryError) -> Result {
  var error: UnsafeMutablePointer<GError>?
  if let result = call(&error), error == nil { return result }
  defer { g_clear_error(&error) }
  throw FerryError(
    .failed, error.map { printable(String(cString: $0.pointee.message)) } ?? "no reason was given")
}

/// Starts an asynchronous GIO call, and returns the `GAsyncResult` to pass to its `_finish` function. `start`
/// must hand its two arguments to GIO as the callback and the user data.
@MainActor func completion(of start: (GAsyncReadyCallback, UnsafeMutableRawPointer) -> Void) async throws
  -> Object
{
  let outcome = Watched<Object?>(nil)
  start(
    { _, result, data in
      guard let result, let data else { return }
      Unmanaged<Watched<Object?>>.fromOpaque(data).takeRetainedValue().set(Object(retaining: result))
    }, Unmanaged.passRetained(outcome).toOpaque())
  return try await outcome.first { @Sendable in $0 }
}

extension String {
  /// Copies a C string that GLib allocated, and frees it. Returns nil for a null pointer.
  init?(taking text: UnsafeMutablePointer<CChar>?) {
    guard let text else { return nil }
    defer { g_free(text) }
    self.init(cString: text)
  }
}

extension LocalPath {
  /// Copies a path that GLib allocated, and frees it. Returns nil for a null pointer.
  init?(taking path: UnsafeMutablePointer<CChar>?) {
    guard let path else { return nil }
    defer { g_free(path) }
    self.init(bytes: Array(UnsafeRawBufferPointer(start: path, count: strlen(path))))
  }

  var cString: [CChar] { bytes.map { CChar(truncatingIfNeeded: $0) } + [0] }
  /// A hash of this path, which is equal for spellings that differ only in extra slashes, `.` and `..`.
  var checksum: UInt32 {
    let tidy: UnsafeMutablePointer<CChar> = g_canonicalize_filename(cString, nil)
    defer { g_free(tidy) }
    return g_str_hash(tidy)
  }
}

/// Calls `body` with a null-terminated array of C strings, which is valid only during the call.
func withStringList<Result>(
  _ strings: [[CChar]], _ body: (UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>) throws -> Result
) rethrows -> Result {
  let copies: [UnsafeMutablePointer<CChar>?] = strings.map { g_strdup($0) }
  defer { for copy in copies { g_free(copy) } }
  var list: [UnsafeMutablePointer<CChar>?] = copies + [nil]
  return try body(&list)
}

/// Formats a time in the local time zone. `format` has the syntax of `strftime`.
func localTime(_ secondsSince1970: Int64, as format: String) -> String {
  guard let time = g_date_time_new_from_unix_local(Int(secondsSince1970)) else { return "" }
  defer { g_date_time_unref(time) }
  return String(taking: g_date_time_format(time, format)) ?? ""
}

/// Casts a list of C strings to the `const` type that some GLib functions take.
func asConstList(_ list: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>) -> UnsafePointer<
  UnsafePointer<CChar>?
> {
  UnsafeRawPointer(list).assumingMemoryBound(to: UnsafePointer<CChar>?.self)
}
