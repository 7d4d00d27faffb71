import CNearbyOpenSSL

/// The SHA-256 of bytes that come in pieces.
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

  /// Call it once, last.
  package func finish() -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
    EVP_DigestFinal_ex(context, &digest, nil)
    return digest
  }
}
