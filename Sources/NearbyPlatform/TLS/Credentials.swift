import CNearbyOpenSSL

/// A private key with its certificate and any issuer certificates. A node's identity and the LocalSend
/// identity each hold one and present it in TLS handshakes.
///
/// Invariant behind `@unchecked Sendable`: the key is never changed once it is wrapped.
package final class Credentials: @unchecked Sendable {
  /// The algorithm of a generated key.
  package enum Kind: Sendable { case p256, rsa2048 }

  let key: OpaquePointer
  package let certificate: Certificate
  package let issuers: [Certificate]

  private init(key: OpaquePointer, certificate: Certificate, issuers: [Certificate]) {
    self.key = key
    self.certificate = certificate
    self.issuers = issuers
  }

  deinit { EVP_PKEY_free(key) }

  /// Generates a key and a self-signed certificate. The certificate reveals nothing about its owner and never
  /// expires.
  package static func generate(_ kind: Kind = .p256) throws(TLSError) -> Credentials {
    startOpenSSL()
    guard let blank = X509_new() else { throw TLSError("make a certificate") }
    let certificate = Certificate(owning: blank)
    guard let key = kind == .p256 ? ferry_generate_p256_key() : ferry_generate_rsa2048_key() else {
      throw TLSError("generate a key")
    }
    let credentials = Credentials(key: key, certificate: certificate, issuers: [])
    let name: OpaquePointer? = X509_get_subject_name(blank)
    guard X509_set_version(blank, Int(X509_VERSION_3)) == 1,
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(blank), .random(in: 1...UInt64(Int64.max))) == 1,
      ASN1_TIME_set_string_X509(X509_getm_notBefore(blank), "20000101000000Z") == 1,
      ASN1_TIME_set_string_X509(X509_getm_notAfter(blank), "99991231235959Z") == 1,
      X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_UTF8, "nearby", -1, -1, 0) == 1,
      X509_set_issuer_name(blank, name) == 1, X509_set_pubkey(blank, key) == 1,
      X509_sign(blank, key, EVP_sha256()) > 0
    else { throw TLSError("make a certificate") }
    return credentials
  }

  /// Returns the credentials in the PEM file at `path`, generating the file if it is missing. Processes that
  /// race to generate the file all get the same credentials.
  package static func stored(at path: LocalPath, kind: Kind = .p256) throws -> Credentials {
    if let pem = try KeyFile.read(at: path) { return try Credentials(pem: pem) }
    let fresh: Credentials = try generate(kind)
    try KeyFile.create(at: path, contents: fresh.keyPEM + fresh.chainPEM)
    return try Credentials(pem: try KeyFile.read(at: path) ?? [])
  }

  /// Parses an unencrypted private key and one or more certificates. The key's own certificate must come
  /// first.
  package convenience init(pem: [UInt8]) throws(TLSError) {
    startOpenSSL()
    // Without this callback OpenSSL would ask for a passphrase on the terminal.
    let noPassphrase:
      @convention(c) (UnsafeMutablePointer<CChar>?, Int32, Int32, UnsafeMutableRawPointer?) -> Int32 = {
        _, _, _, _ in -1
      }
    let chain: [Certificate] = Self.reading(pem) { source in
      var chain: [Certificate] = []
      while let next = PEM_read_bio_X509(source, nil, noPassphrase, nil) {
        chain.append(Certificate(owning: next))
      }
      return chain
    }
    guard let certificate = chain.first else { throw TLSError("find a PEM certificate") }
    ERR_clear_error()
    guard let key = Self.reading(pem, { PEM_read_bio_PrivateKey($0, nil, noPassphrase, nil) }) else {
      throw TLSError("find an unencrypted PEM private key")
    }
    self.init(key: key, certificate: certificate, issuers: Array(chain.dropFirst()))
    guard X509_check_private_key(certificate.pointer, key) == 1 else {
      throw TLSError("match the key to the first certificate")
    }
  }

  /// The private key in PKCS #8 PEM.
  package var keyPEM: [UInt8] { Self.writing { PEM_write_bio_PrivateKey($0, key, nil, nil, 0, nil, nil) } }

  /// The certificate and its issuers in PEM.
  package var chainPEM: [UInt8] {
    ([certificate] + issuers).flatMap { item in Self.writing { PEM_write_bio_X509($0, item.pointer) } }
  }

  /// Calls `body` with an OpenSSL BIO that reads from `bytes`.
  private static func reading<Result>(_ bytes: [UInt8], _ body: (OpaquePointer?) -> Result) -> Result {
    // The added line break ends the last line, and keeps the buffer from being empty, which OpenSSL refuses.
    (bytes + [UInt8(ascii: "\n")]).withUnsafeBytes { raw in
      let source: OpaquePointer? = BIO_new_mem_buf(raw.baseAddress, Int32(clamping: raw.count))
      defer { BIO_free(source) }
      return body(source)
    }
  }

  /// Calls `body` with an in-memory OpenSSL BIO, and returns the bytes that it wrote. Returns no bytes if
  /// `body` fails.
  private static func writing(_ body: (OpaquePointer?) -> Int32) -> [UInt8] {
    let sink: OpaquePointer? = BIO_new(BIO_s_mem())
    defer { BIO_free(sink) }
    guard body(sink) == 1 else { return [] }
    var bytes = [UInt8](repeating: 0, count: BIO_ctrl_pending(sink))
    BIO_read(sink, &bytes, Int32(clamping: bytes.count))
    return bytes
  }
}

/// Initialises OpenSSL without its exit handler.
///
/// That handler frees every thread's state as the process exits, and a thread that ends at the same moment
/// then frees its own state a second time. Only the first call into OpenSSL can disable the handler, and
/// every node starts by creating `Credentials`.
private func startOpenSSL() { OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_ATEXIT), nil) }
