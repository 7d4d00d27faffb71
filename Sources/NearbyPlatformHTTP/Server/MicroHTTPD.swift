import CNearbyMicroHTTPD
import NearbyPlatform

/// The functions of libmicrohttpd, and of the GnuTLS that it uses, that `HTTPServer` calls. The library is
/// loaded once, on first use.
///
/// Invariant behind `@unchecked Sendable`: every stored property is the address of a function and never
/// changes.
struct MicroHTTPD: @unchecked Sendable {
  typealias Text = UnsafePointer<CChar>

  private static let loaded = Result<MicroHTTPD, any Error> { try MicroHTTPD() }
  static func load() throws -> MicroHTTPD { try loaded.get() }

  /// The address of `MHD_start_daemon`. That function and the next two are variadic, so C shims call them.
  let start: UnsafeMutableRawPointer
  let connectionInfo: UnsafeMutableRawPointer
  let setConnectionOption: UnsafeMutableRawPointer
  let stop: @convention(c) (OpaquePointer) -> Void
  let addConnection: @convention(c) (OpaquePointer, Int32, UnsafeRawPointer, UInt32) -> UInt32
  let lookUp:
    @convention(c) (
      OpaquePointer, UInt32, Text, Int, UnsafeMutablePointer<Text?>, UnsafeMutablePointer<Int>
    ) -> UInt32
  let responseFromBytes: @convention(c) (Int, UnsafeRawPointer?, UInt32) -> OpaquePointer?
  let responseFromReader:
    @convention(c) (
      UInt64, Int, MHD_ContentReaderCallback, UnsafeMutableRawPointer, MHD_ContentReaderFreeCallback
    ) -> OpaquePointer?
  let addHeader: @convention(c) (OpaquePointer, Text, Text) -> UInt32
  let queue: @convention(c) (OpaquePointer, UInt32, OpaquePointer) -> UInt32
  let destroyResponse: @convention(c) (OpaquePointer) -> Void
  let reasonPhrase: @convention(c) (UInt32) -> Text

  let requestCertificate: @convention(c) (UnsafeMutableRawPointer, UInt32) -> Void
  let peerCertificates:
    @convention(c) (UnsafeMutableRawPointer, UnsafeMutablePointer<UInt32>) -> UnsafeRawPointer?
  let sendRecord: @convention(c) (UnsafeMutableRawPointer, UnsafeRawPointer, Int) -> Int

  private init() throws {
    let library = try DynamicLibrary("libmicrohttpd.so.12", debianPackage: "libmicrohttpd12")
    start = try library.function("MHD_start_daemon")
    connectionInfo = try library.function("MHD_get_connection_info")
    setConnectionOption = try library.function("MHD_set_connection_option")
    stop = try library.function("MHD_stop_daemon")
    addConnection = try library.function("MHD_add_connection")
    lookUp = try library.function("MHD_lookup_connection_value_n")
    responseFromBytes = try library.function("MHD_create_response_from_buffer")
    responseFromReader = try library.function("MHD_create_response_from_callback")
    addHeader = try library.function("MHD_add_response_header")
    queue = try library.function("MHD_queue_response")
    destroyResponse = try library.function("MHD_destroy_response")
    reasonPhrase = try library.function("MHD_get_reason_phrase_for")
    // These symbols are resolved through libmicrohttpd, so they come from the GnuTLS that it is linked with.
    requestCertificate = try library.function("gnutls_certificate_server_set_request")
    peerCertificates = try library.function("gnutls_certificate_get_peers")
    sendRecord = try library.function("gnutls_record_send")
  }

  /// Returns the connection's GnuTLS session, or nil for a connection without TLS.
  func tlsSession(of connection: OpaquePointer) -> UnsafeMutableRawPointer? {
    ferry_mhd_info(connectionInfo, connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)?.pointee.tls_session
  }
}
