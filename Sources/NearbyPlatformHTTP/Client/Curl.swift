import CNearbyCurl
import NearbyPlatform

/// The functions of libcurl that `HTTPClient` and `CurlTransfer` call. The library is loaded once, on first
/// use.
///
/// Invariant behind `@unchecked Sendable`: every stored pointer is the address of a function and never
/// changes.
struct Curl: @unchecked Sendable {
  typealias Handle = UnsafeMutableRawPointer
  typealias Count = UnsafeMutablePointer<Int32>

  private static let loaded = Result<Curl, any Error> { try Curl() }
  static func load() throws -> Curl { try loaded.get() }

  /// The address of `curl_easy_setopt`. That function and `getInfo` are variadic, so C shims call them.
  let setOption: UnsafeMutableRawPointer
  let getInfo: UnsafeMutableRawPointer
  let makeEasy: @convention(c) () -> Handle?
  let freeEasy: @convention(c) (Handle) -> Void
  let makeMulti: @convention(c) () -> Handle?
  let freeMulti: @convention(c) (Handle) -> UInt32
  let add: @convention(c) (Handle, Handle) -> UInt32
  let remove: @convention(c) (Handle, Handle) -> UInt32
  let advance: @convention(c) (Handle, Count) -> UInt32
  let poll: @convention(c) (Handle, Handle?, UInt32, Int32, Count?) -> UInt32
  let wake: @convention(c) (Handle) -> UInt32
  let nextMessage: @convention(c) (Handle, Count) -> UnsafeRawPointer?
  let appendToList: @convention(c) (Handle?, UnsafePointer<CChar>) -> Handle?
  let freeList: @convention(c) (Handle?) -> Void
  let describe: @convention(c) (UInt32) -> UnsafePointer<CChar>
  /// The address of `SSL_CTX_new` in the OpenSSL that libcurl is linked with, or nil if libcurl uses another
  /// TLS library.
  let openSSLFunction: UnsafeMutableRawPointer?

  private init() throws {
    let library = try DynamicLibrary("libcurl.so.4", debianPackage: "libcurl4")
    setOption = try library.function("curl_easy_setopt")
    getInfo = try library.function("curl_easy_getinfo")
    makeEasy = try library.function("curl_easy_init")
    freeEasy = try library.function("curl_easy_cleanup")
    makeMulti = try library.function("curl_multi_init")
    freeMulti = try library.function("curl_multi_cleanup")
    add = try library.function("curl_multi_add_handle")
    remove = try library.function("curl_multi_remove_handle")
    advance = try library.function("curl_multi_perform")
    poll = try library.function("curl_multi_poll")
    wake = try library.function("curl_multi_wakeup")
    nextMessage = try library.function("curl_multi_info_read")
    appendToList = try library.function("curl_slist_append")
    freeList = try library.function("curl_slist_free_all")
    describe = try library.function("curl_easy_strerror")
    openSSLFunction = try? library.function("SSL_CTX_new") as UnsafeMutableRawPointer
    let initialize: @convention(c) (Int) -> UInt32 = try library.function("curl_global_init")
    guard initialize(Int(CURL_GLOBAL_SSL)) == CURLE_OK.rawValue else {
      throw HTTPFailure(.setup, "libcurl failed to start")
    }
  }
}
