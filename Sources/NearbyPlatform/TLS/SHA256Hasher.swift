import CNearbyOpenSSL

/// Computes the SHA-256 digest of bytes that arrive in pieces. The gateways use it for LocalSend's file
/// checksums. Only one thread may use a hasher at a time.
package final class SHA256Hasher {
  private let context: OpaquePointer?

  package init() throws(TLSError) {
    context = EVP_MD_CTX_new()
    guard context != nil, EVP_DigestInit_ex(context, EVP_sha256(), nil) == 1 else {
      throw TLSError("start a SHA-256 digest")
    }
  }

  deinit { EVP_MD_CTX_free(context) }

  package func update(_ bytes: UnsafeRawBufferPointer) {
    EVP_DigestUpdate(context, bytes.baseAddress, bytes.count)
  }

  /// Returns the digest of all bytes passed to `update`. The hasher must not be used afterwards.
  package func finish() -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
    EVP_DigestFinal_ex(context, &digest, nil)
    return digest
  }
}
