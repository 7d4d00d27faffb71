import CNearbyCurl
import CNearbyOpenSSL
import Glibc

/// Checks a server's certificate during libcurl's TLS handshake, so that no request is sent to a server with
/// the wrong certificate.
///
/// `CurlTransfer` owns the check, and must keep it alive for the whole call because OpenSSL does not retain
/// it.
final class CertificateCheck {
  private let accepts: ([UInt8]) -> Bool
  /// Whether the most recent certificate was refused, which distinguishes that case from other handshake
  /// failures.
  private(set) var hasRefused: Bool = false

  init(accepts: @escaping ([UInt8]) -> Bool) { self.accepts = accepts }

  /// Returns whether libcurl uses the same OpenSSL library as this program. The check passes libcurl's TLS
  /// context to this program's OpenSSL, which is safe only then.
  static func isAvailable(in curl: Curl) -> Bool {
    curl.openSSLFunction != nil && curl.openSSLFunction == dlsym(nil, "SSL_CTX_new")
  }

  /// The callback for `CURLOPT_SSL_CTX_FUNCTION`, which installs the check in libcurl's TLS context. Its data
  /// pointer is an unretained `CertificateCheck`.
  static let install: curl_ssl_ctx_callback = { _, context, check in
    // The connection outlives the request that owns the check, so a second handshake would use a freed
    // object.
    ferry_forbid_renegotiation(OpaquePointer(context))
    SSL_CTX_set_cert_verify_callback(
      OpaquePointer(context),
      { store, check in
        guard let check else { return 0 }
        if Unmanaged<CertificateCheck>.fromOpaque(check).takeUnretainedValue().passes(store) { return 1 }
        X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED)
        return 0
      }, check)
    return CURLE_OK
  }

  private func passes(_ store: OpaquePointer?) -> Bool {
    var encoded: UnsafeMutablePointer<UInt8>?
    let count: Int32 = i2d_X509(X509_STORE_CTX_get0_cert(store), &encoded)
    defer { CRYPTO_free(encoded, "", 0) }
    hasRefused = count <= 0 || !accepts(Array(UnsafeBufferPointer(start: encoded, count: Int(count))))
    return !hasRefused
  }
}
