import Glibc
import NearbyPlatform

/// The functions of sd-bus, which is loaded on first use. Its types are opaque, so no header is needed.
///
/// Most functions return a negative `errno` on failure. sd-bus has no locks, so `Bus` holds its own lock while
/// it uses a connection or any of that connection's messages.
struct SDBus: Sendable {
  typealias Handle = OpaquePointer
  typealias Text = UnsafePointer<CChar>
  typealias Out = UnsafeMutablePointer

  static let shared = Result { () throws(DynamicLibrary.Failure) in try SDBus() }

  let openSystem: @convention(c) (Out<Handle?>) -> Int32
  let closeAndRelease: @convention(c) (Handle) -> Handle?
  let descriptor: @convention(c) (Handle) -> Int32
  let events: @convention(c) (Handle) -> Int32
  let process: @convention(c) (Handle, Out<Handle?>) -> Int32
  let send: @convention(c) (Handle, Handle, Out<UInt64>?) -> Int32

  let newCall: @convention(c) (Handle, Out<Handle?>, Text, Text, Text, Text) -> Int32
  let newReturn: @convention(c) (Handle, Out<Handle?>) -> Int32
  /// The last parameter points to an `sd_bus_error`, which starts with the pointers to its name and message.
  let newError: @convention(c) (Handle, Out<Handle?>, UnsafePointer<Text?>) -> Int32
  let release: @convention(c) (Handle) -> Handle?
  let setAutoStart: @convention(c) (Handle, Int32) -> Int32
  let isCall: @convention(c) (Handle, Text?, Text?) -> Int32
  let replyCookie: @convention(c) (Handle, Out<UInt64>) -> Int32
  let error: @convention(c) (Handle) -> UnsafePointer<Text?>?
  let path: @convention(c) (Handle) -> Text?
  let member: @convention(c) (Handle) -> Text?

  let appendBasic: @convention(c) (Handle, CChar, UnsafeRawPointer) -> Int32
  let openContainer: @convention(c) (Handle, CChar, Text) -> Int32
  let closeContainer: @convention(c) (Handle) -> Int32
  let peekType: @convention(c) (Handle, Out<CChar>, Out<Text?>) -> Int32
  let readBasic: @convention(c) (Handle, CChar, UnsafeMutableRawPointer) -> Int32
  let enterContainer: @convention(c) (Handle, CChar, Text?) -> Int32
  let exitContainer: @convention(c) (Handle) -> Int32

  private init() throws(DynamicLibrary.Failure) {
    let library = try DynamicLibrary("libsystemd.so.0", debianPackage: "libsystemd0")
    openSystem = try library.function("sd_bus_open_system")
    closeAndRelease = try library.function("sd_bus_close_unref")
    descriptor = try library.function("sd_bus_get_fd")
    events = try library.function("sd_bus_get_events")
    process = try library.function("sd_bus_process")
    send = try library.function("sd_bus_send")
    newCall = try library.function("sd_bus_message_new_method_call")
    newReturn = try library.function("sd_bus_message_new_method_return")
    newError = try library.function("sd_bus_message_new_method_error")
    release = try library.function("sd_bus_message_unref")
    setAutoStart = try library.function("sd_bus_message_set_auto_start")
    isCall = try library.function("sd_bus_message_is_method_call")
    replyCookie = try library.function("sd_bus_message_get_reply_cookie")
    error = try library.function("sd_bus_message_get_error")
    path = try library.function("sd_bus_message_get_path")
    member = try library.function("sd_bus_message_get_member")
    appendBasic = try library.function("sd_bus_message_append_basic")
    openContainer = try library.function("sd_bus_message_open_container")
    closeContainer = try library.function("sd_bus_message_close_container")
    peekType = try library.function("sd_bus_message_peek_type")
    readBasic = try library.function("sd_bus_message_read_basic")
    enterContainer = try library.function("sd_bus_message_enter_container")
    exitContainer = try library.function("sd_bus_message_exit_container")
  }

  /// Returns the result of an sd-bus function, or throws if it is a failure.
  @discardableResult
  static func check(_ result: Int32) throws(BusError) -> Int32 {
    guard result < 0 else { return result }
    if [ENOTCONN, ECONNRESET, EPIPE].contains(-result) { throw .disconnected }
    throw BusError(standard: "Failed", SystemError(-result, "use the system bus").description)
  }
}
