import CNearbyOpenSSL

/// TLS over a non-blocking socket. Only `fill` and `flush` make system calls. One thread may use it at a time.
package final class TLSStream {
  /// What TLS adds to each 16 KiB: a header, a content type and a tag.
  private static let recordOverhead: Int = 22

  private let session: OpaquePointer
  private let buffers = SocketBuffers()
  /// Whether to receive in large blocks, which strangers are not given.
  package var receivesInBulk: Bool = false
  /// Whether the bytes that follow bypass TLS, by agreement of both sides.
  package var readsPlain: Bool = false
  package var writesPlain: Bool = false
  /// After this many records, in both directions together, both keys are replaced. RFC 8446, section 5.5, allows
  /// AES-GCM 2^24.5 in one direction.
  package var recordsPerKey: Int = 1 << 22
  /// Never too few: every attempt to read counts as one.
  private var recordCount: Int = 0

  package init(context: TLSContext, isClient: Bool) throws(TLSError) {
    guard let session = SSL_new(context.pointer) else { throw TLSError("start TLS") }
    self.session = session
    guard let bio = buffers.makeBIO() else { throw TLSError("start TLS") }
    SSL_set_bio(session, bio, bio)
    if isClient { SSL_set_connect_state(session) } else { SSL_set_accept_state(session) }
  }

  deinit { SSL_free(session) }

  /// Whether bytes are waiting for `flush`.
  package var hasOutput: Bool { buffers.hasOutput }

  /// Takes what the socket has. Returns false at the end of the stream.
  package func fill(from socket: Socket) throws(SystemError) -> Bool {
    try buffers.fill(from: socket, isLarge: receivesInBulk)
  }

  package func flush(to socket: Socket) throws(SystemError) { try buffers.flush(to: socket) }

  /// Advances the handshake, and returns whether it is complete.
  package func handshake() throws(TLSError) -> Bool {
    ERR_clear_error()
    return try progress(of: SSL_do_handshake(session), "complete the TLS handshake") > 0
  }

  /// The suite that the handshake chose.
  package var cipherSuite: String { String(cString: SSL_CIPHER_get_name(SSL_get_current_cipher(session))) }

  /// The peer's certificate, then any issuers it sent. Empty before the handshake.
  package var peerCertificates: [Certificate] {
    guard let own = SSL_get0_peer_certificate(session) else { return [] }
    let chain: OpaquePointer? = SSL_get_peer_cert_chain(session)
    // A client's list begins with the peer's own certificate; a server's does not.
    let issuers: [OpaquePointer] = (0..<max(0, ferry_chain_count(chain))).compactMap {
      ferry_chain_item(chain, $0)
    }.filter { $0 != own }
    return ([own] + issuers).map(Certificate.init(sharing:))
  }

  /// Keying material that only the two ends of this connection can compute (RFC 8446, section 7.5).
  package func exportedSecret(label: String, count: Int) throws(TLSError) -> [UInt8] {
    var secret = [UInt8](repeating: 0, count: count)
    guard SSL_export_keying_material(session, &secret, count, label, label.utf8.count, nil, 0, 0) == 1 else {
      throw TLSError("derive a key from the connection")
    }
    return secret
  }

  /// Decrypts into `buffer` until it is full, which it reports, or the received bytes run out.
  package func read(into buffer: Buffer) throws(TLSError) -> Bool {
    ERR_clear_error()
    while buffer.count < buffer.capacity {
      let count: Int = try buffer.withStorage { (storage) throws(TLSError) in
        let rest = UnsafeMutableRawBufferPointer(
          rebasing: storage[buffer.count...])
        if readsPlain { return buffers.take(into: rest) }
        recordCount += 1
        return try progress(of: SSL_read(session, rest.baseAddress, Int32(clamping: rest.count)), "decrypt")
      }
      if count == 0 { return false }
      buffer.count += count
    }
    return true
  }

  /// Encrypts `head` and then `body`, all of them, and keeps the result for `flush`.
  package func write(_ head: [UInt8], _ body: Buffer? = nil) throws(TLSError) {
    let size: Int = head.count + (body?.count ?? 0)
    buffers.expectedOutput = size + (size >> 14 + 2) * Self.recordOverhead
    ERR_clear_error()
    guard head.withUnsafeBytes(append), body?.withBytes(append) ?? true else { throw TLSError("encrypt") }
  }

  private func append(_ bytes: UnsafeRawBufferPointer) -> Bool {
    guard writesPlain || bytes.isEmpty else {
      updateKeysIfDue()
      recordCount += bytes.count >> 14 + 1
      return SSL_write(session, bytes.baseAddress, Int32(clamping: bytes.count)) == bytes.count
    }
    buffers.append(bytes)
    return true
  }

  /// The update leaves with the next write. It asks for the peer's too, since a peer may never start one itself.
  private func updateKeysIfDue() {
    guard recordCount >= recordsPerKey, SSL_is_init_finished(session) == 1 else { return }
    if SSL_key_update(session, SSL_KEY_UPDATE_REQUESTED) == 1 { recordCount = 0 }
  }

  /// A call's positive result, or 0 if it needs more input.
  private func progress(of result: Int32, _ action: String) throws(TLSError) -> Int {
    if result > 0 { return Int(result) }
    guard SSL_get_error(session, result) == SSL_ERROR_WANT_READ else { throw TLSError(action) }
    return 0
  }
}
