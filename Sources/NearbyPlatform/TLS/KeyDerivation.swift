import CNearbyOpenSSL

/// Returns the HMAC-SHA-256 (RFC 2104) of `message`.
package func hmac(_ message: [UInt8], key: [UInt8]) throws(TLSError) -> [UInt8] {
  var code = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
  guard HMAC(EVP_sha256(), key, Int32(clamping: key.count), message, message.count, &code, nil) != nil else {
    throw TLSError("compute an HMAC")
  }
  return code
}

/// Derives a key of `length` bytes from `secret` with HKDF-SHA-256 (RFC 5869), without a salt.
package func hkdf(_ secret: [UInt8], info: [UInt8], length: Int = 32) throws(TLSError) -> [UInt8] {
  let context: OpaquePointer? = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nil)
  defer { EVP_PKEY_CTX_free(context) }
  var count: Int = length
  var key = [UInt8](repeating: 0, count: count)
  guard EVP_PKEY_derive_init(context) == 1, EVP_PKEY_CTX_set_hkdf_md(context, EVP_sha256()) == 1,
    EVP_PKEY_CTX_set1_hkdf_key(context, secret, Int32(clamping: secret.count)) == 1,
    EVP_PKEY_CTX_add1_hkdf_info(context, info, Int32(clamping: info.count)) == 1,
    EVP_PKEY_derive(context, &key, &count) == 1
  else { throw TLSError("derive a key") }
  return key
}

extension Credentials {
  /// Returns the Diffie-Hellman secret of this private key and the public key in `other`. Throws unless both
  /// keys are on the same elliptic curve.
  package func agreement(with other: Certificate) throws(TLSError) -> [UInt8] {
    let context: OpaquePointer? = EVP_PKEY_CTX_new(key, nil)
    defer { EVP_PKEY_CTX_free(context) }
    var count: Int = 0
    // `EVP_PKEY_derive_set_peer` also checks that the peer's point is on the curve.
    guard let otherKey = X509_get0_pubkey(other.pointer), EVP_PKEY_derive_init(context) == 1,
      EVP_PKEY_derive_set_peer(context, otherKey) == 1, EVP_PKEY_derive(context, nil, &count) == 1
    else { throw TLSError("agree on a secret with this kind of key") }
    var value = [UInt8](repeating: 0, count: count)
    guard EVP_PKEY_derive(context, &value, &count) == 1 else { throw TLSError("agree on a secret") }
    return Array(value.prefix(count))
  }
}
