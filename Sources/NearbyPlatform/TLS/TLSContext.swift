import CNearbyOpenSSL

/// The OpenSSL settings for mutual TLS 1.3 with one identity, from which `TLSStarter` creates client and
/// server streams.
///
/// The handshake accepts any certificate whose key the peer holds. The caller must decide whether to trust
/// that key.
package final class TLSContext {
  /// The maximum size of the certificate chain that a peer may send.
  private static let chainByteLimit: Int = 32 << 10

  let pointer: OpaquePointer

  package init(_ credentials: Credentials, preferring cipher: BulkCipher = .fastest) throws(TLSError) {
    guard let pointer = SSL_CTX_new(TLS_method()) else { throw TLSError("set up TLS") }
    self.pointer = pointer
    ferry_limit_context(pointer, Self.chainByteLimit)
    // The handshake proves that the peer holds its certificate's key. The caller decides whether to trust the
    // key, so no certificate authority is consulted or loaded.
    SSL_CTX_set_verify(pointer, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nil)
    SSL_CTX_set_cert_verify_callback(pointer, { _, _ in 1 }, nil)
    guard SSL_CTX_set_ciphersuites(pointer, cipher.suites) == 1,
      SSL_CTX_use_certificate(pointer, credentials.certificate.pointer) == 1,
      SSL_CTX_use_PrivateKey(pointer, credentials.key) == 1,
      credentials.issuers.allSatisfy({ ferry_add_chain_certificate(pointer, $0.pointer) == 1 })
    else { throw TLSError("use this identity for TLS") }
  }

  /// Initialises OpenSSL on another thread. The first context takes milliseconds to create, and OpenSSL
  /// caches that work, so a short-lived command overlaps it with opening its files.
  package static func warmUp() {
    try? startThread {
      SSL_CTX_free(SSL_CTX_new(TLS_method()))
      ERR_clear_error()
    }
  }

  deinit { SSL_CTX_free(pointer) }
}
