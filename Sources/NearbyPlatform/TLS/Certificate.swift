import CNearbyOpenSSL

/// An X.509 certificate, either from this node's `Credentials` or from a peer's TLS handshake. Peers are
/// identified by its `keyDigest`.
///
/// Invariant behind `@unchecked Sendable`: the certificate is never changed once it has been parsed or
/// signed.
package final class Certificate: @unchecked Sendable {
  let pointer: OpaquePointer

  init(owning pointer: OpaquePointer) { self.pointer = pointer }

  /// Wraps a certificate that OpenSSL also owns, by adding a reference to it.
  convenience init(sharing pointer: OpaquePointer) {
    X509_up_ref(pointer)
    self.init(owning: pointer)
  }

  deinit { X509_free(pointer) }

  /// The whole certificate in DER.
  package var encoded: [UInt8] { encode { i2d_X509(pointer, $0) } }

  /// The SHA-256 of the certificate's SubjectPublicKeyInfo in DER.
  package var keyDigest: [UInt8] { sha256(encode { i2d_X509_PUBKEY(X509_get_X509_PUBKEY(pointer), $0) }) }

  /// Returns the output of an OpenSSL `i2d` function, which is called once for the size and once for the
  /// bytes.
  private func encode(_ write: (UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>?) -> Int32) -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: max(0, Int(write(nil))))
    bytes.withUnsafeMutableBufferPointer { storage in
      var cursor: UnsafeMutablePointer<UInt8>? = storage.baseAddress
      if !storage.isEmpty { _ = write(&cursor) }
    }
    return bytes
  }
}
