import CNearbyOpenSSL
import NearbyPlatform

/// TLS to a server whose certificate the system's authorities vouch for, as a `wss://` address asks. It does
/// no I/O. `WebSocket` owns it, and calls it under a lock.
final class ServerTLS {
  private static let pieceBytes: Int = 16 << 10

  private let session: OpaquePointer?
  /// The bytes to encrypt once the handshake is over.
  private var unsent: [UInt8] = []

  init(host: String) throws(WebSocket.Failure) {
    let context: OpaquePointer? = SSL_CTX_new(TLS_client_method())
    defer { SSL_CTX_free(context) }
    session = context.flatMap(SSL_new)
    guard session != nil, SSL_CTX_set_default_verify_paths(context) == 1, SSL_set1_host(session, host) == 1
    else { throw WebSocket.Failure("TLS cannot start") }
    if SocketAddress(numeric: host, port: 0) == nil {
      var name: [UInt8] = Array(host.utf8) + [0]
      SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, Int(TLSEXT_NAMETYPE_host_name), &name)
    }
    SSL_set_verify(session, SSL_VERIFY_PEER, nil)
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()))
    SSL_set_connect_state(session)
  }

  deinit { SSL_free(session) }

  /// Returns the bytes to write to the server: the handshake's next step, or `plain` encrypted.
  func encrypt(_ plain: [UInt8]) throws(WebSocket.Failure) -> [UInt8] {
    unsent += plain
    ERR_clear_error()
    if !unsent.isEmpty, try succeeded(SSL_write(session, unsent, Int32(unsent.count))) { unsent = [] }
    var output = [UInt8](repeating: 0, count: BIO_ctrl_pending(SSL_get_wbio(session)))
    BIO_read(SSL_get_wbio(session), &output, Int32(output.count))
    return output
  }

  func decrypt(_ bytes: [UInt8]) throws(WebSocket.Failure) -> [UInt8] {
    BIO_write(SSL_get_rbio(session), bytes, Int32(bytes.count))
    var plain: [UInt8] = []
    var piece = [UInt8](repeating: 0, count: Self.pieceBytes)
    while true {
      ERR_clear_error()
      let count: Int32 = SSL_read(session, &piece, Int32(Self.pieceBytes))
      guard try succeeded(count) else { return plain }
      plain += piece.prefix(Int(count))
    }
  }

  /// Returns false if the call that gave `result` needs more bytes from the server.
  private func succeeded(_ result: Int32) throws(WebSocket.Failure) -> Bool {
    if result > 0 { return true }
    if [SSL_ERROR_WANT_READ, SSL_ERROR_ZERO_RETURN].contains(SSL_get_error(session, result)) { return false }
    ERR_clear_error()
    let verdict: Int = SSL_get_verify_result(session)
    guard verdict != X509_V_OK else { throw WebSocket.Failure("TLS with it failed") }
    throw WebSocket.Failure(
      "its certificate is not valid: \(String(cString: X509_verify_cert_error_string(verdict)))")
  }
}
