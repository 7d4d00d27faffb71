import CNearbyOpenSSL

/// AES-128-GCM for one direction of a node's UDP traffic to a peer.
///
/// The nonce is four zero bytes followed by a big-endian counter. The caller must never seal twice with the
/// same key and counter. Only one thread may use a cipher at a time.
package final class DatagramCipher {
  package static let keySize: Int = 16
  package static let tagSize: Int = 16

  private let context: OpaquePointer

  package init(key: [UInt8]) throws(TLSError) {
    guard key.count == Self.keySize, let context = EVP_CIPHER_CTX_new() else {
      throw TLSError("set up a cipher")
    }
    self.context = context
    guard EVP_CipherInit_ex(context, EVP_aes_128_gcm(), nil, key, nil, 1) == 1 else {
      throw TLSError("set up a cipher")
    }
  }

  deinit { EVP_CIPHER_CTX_free(context) }

  /// Encrypts `plain`, and returns the ciphertext followed by a tag that also authenticates `header`. Returns
  /// nil if OpenSSL fails.
  package func seal(_ plain: [UInt8], header: [UInt8], counter: UInt64) -> [UInt8]? {
    var tag = [UInt8](repeating: 0, count: Self.tagSize)
    guard let sealed = transform(plain, header: header, counter: counter, encrypts: true), finish(),
      EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, Int32(Self.tagSize), &tag) == 1
    else { return nil }
    return sealed + tag
  }

  /// Decrypts the output of `seal`. Returns nil unless `sealed`, `header` and `counter` are exactly as they
  /// were sealed.
  package func open(_ sealed: [UInt8], header: [UInt8], counter: UInt64) -> [UInt8]? {
    var tag: [UInt8] = sealed.suffix(Self.tagSize)
    guard tag.count == Self.tagSize,
      let plain = transform(sealed.dropLast(Self.tagSize), header: header, counter: counter, encrypts: false),
      EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, Int32(Self.tagSize), &tag) == 1, finish()
    else { return nil }
    return plain
  }

  private func transform(_ input: [UInt8], header: [UInt8], counter: UInt64, encrypts: Bool) -> [UInt8]? {
    let nonce: [UInt8] = [0, 0, 0, 0] + withUnsafeBytes(of: counter.bigEndian, Array.init)
    var output: [UInt8] = input
    var count: Int32 = 0
    guard EVP_CipherInit_ex(context, nil, nil, nil, nonce, encrypts ? 1 : 0) == 1,
      EVP_CipherUpdate(context, nil, &count, header, Int32(clamping: header.count)) == 1,
      input.isEmpty || EVP_CipherUpdate(context, &output, &count, input, Int32(clamping: input.count)) == 1
    else { return nil }
    return output
  }

  /// Completes the current operation. When decrypting, returns whether the tag is valid.
  private func finish() -> Bool {
    var unused: UInt8 = 0
    var count: Int32 = 0
    return EVP_CipherFinal_ex(context, &unused, &count) == 1
  }
}
