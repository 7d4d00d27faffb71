import CNearbyCurl
import CNearbyOpenSSL
import Glibc

/// Decides on a server's certificate inside the TLS handshake, so that a wrong one is sent no request.
final class CertificateCheck {
  private let accepts: ([UInt8]) -> Bool
  private(set) var hasRefused: Bool = false

  init(accepts: @escaping ([UInt8]) -> Bool) { self.accepts = accepts }

  /// The hook hands over libcurl's TLS context, which only the same OpenSSL as ours may be given.
  static func isAvailable(in curl: Curl) -> Bool {
    curl.openSSLFunction != nil && curl.openSSLFunction == dlsym(nil, "SSL_CTX_new")
  }

  /// For `CURLOPT_SSL_CTX_FUNCTION`, with an unretained check as its data.
  static let install: curl_ssl_ctx_callback = { _, context, check in
    // A connection outlives the request that owns the check, so it must never shake hands again.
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
