import CFerryAdwaita
import FerryHome
import NearbyPlatform

typealias ErrorSlot = UnsafeMutablePointer<UnsafeMutablePointer<GError>?>

/// Lets GLib's main loop run the main actor.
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

/// Makes a call that reports failure through a `GError`.
@discardableResult
func checked<Result>(_ call: (ErrorSlot) -> Result?) throws(FerryError) -> Result {
  var error: UnsafeMutablePointer<GError>?
  if let result = call(&error), error == nil { return result }
  defer { g_clear_error(&error) }
  throw FerryError(
    .failed, error.map { printable(String(cString: $0.pointee.message)) } ?? "no reason was given")
}

/// Starts one of GIO's asynchronous calls, and returns the `GAsyncResult` to finish it with.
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
  /// Frees `text`.
  init?(taking text: UnsafeMutablePointer<CChar>?) {
    guard let text else { return nil }
    defer { g_free(text) }
    self.init(cString: text)
  }
}

extension LocalPath {
  /// Frees `path`.
  init?(taking path: UnsafeMutablePointer<CChar>?) {
    guard let path else { return nil }
    defer { g_free(path) }
    self.init(bytes: Array(UnsafeRawBufferPointer(start: path, count: strlen(path))))
  }

  var cString: [CChar] { bytes.map { CChar(truncatingIfNeeded: $0) } + [0] }
  /// The same for every spelling that differs only in slashes and dots.
  var checksum: UInt32 {
    let tidy: UnsafeMutablePointer<CChar> = g_canonicalize_filename(cString, nil)
    defer { g_free(tidy) }
    return g_str_hash(tidy)
  }
}

/// Lends C a list of strings that ends with null.
func withStringList<Result>(
  _ strings: [[CChar]], _ body: (UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>) throws -> Result
) rethrows -> Result {
  let copies: [UnsafeMutablePointer<CChar>?] = strings.map { g_strdup($0) }
  defer { for copy in copies { g_free(copy) } }
  var list: [UnsafeMutablePointer<CChar>?] = copies + [nil]
  return try body(&list)
}

/// `format` is as for `strftime`.
func localTime(_ secondsSince1970: Int64, as format: String) -> String {
  guard let time = g_date_time_new_from_unix_local(Int(secondsSince1970)) else { return "" }
  defer { g_date_time_unref(time) }
  return String(taking: g_date_time_format(time, format)) ?? ""
}

/// The same list, for a call that promises to leave it alone.
func constant(_ list: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>) -> UnsafePointer<
  UnsafePointer<CChar>?
> {
  UnsafeRawPointer(list).assumingMemoryBound(to: UnsafePointer<CChar>?.self)
}
