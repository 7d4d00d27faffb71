import CNearbyOpenSSL

/// A failure that OpenSSL reported, with a description of the form "cannot …: reason".
package struct TLSError: Error, Sendable, CustomStringConvertible {
  package let description: String

  /// Creates an error with the reason from this thread's OpenSSL error queue, and empties the queue. `action`
  /// completes the sentence "cannot …".
  init(_ action: String) {
    let code: UInt = ERR_peek_last_error()
    ERR_clear_error()
    OPENSSL_init_ssl(UInt64(OPENSSL_INIT_LOAD_SSL_STRINGS | OPENSSL_INIT_LOAD_CRYPTO_STRINGS), nil)
    let reason: String? = code == 0 ? nil : ERR_reason_error_string(code).map { String(cString: $0) }
    description = "cannot \(action)" + (reason.map { ": \($0)" } ?? "")
  }
}
