import CNearbyOpenSSL

/// One TLS connection over a non-blocking socket, which `FrameSocket` drives.
///
/// Encryption and decryption work on buffers in memory, and only `fill` and `flush` use the socket. Only one
/// thread may use a stream at a time.
package final class TLSStream {
  /// The number of bytes that TLS adds to each record: a header, a content type and a tag.
  private static let recordOverhead: Int = 22
  /// The base-2 logarithm of the 16 KiB of content that one TLS record holds at most.
  private static let recordSizeLog: Int = 14

  private let session: OpaquePointer
  private let buffers = SocketBuffers()
  /// Whether `fill` receives into large buffers. It stays false until the peer has joined a session, so that
  /// a stranger's connection holds little memory.
  package var receivesInBulk: Bool = false
  /// Whether further received bytes bypass TLS. Both sides must have agreed to stop encrypting.
  package var readsPlain: Bool = false
  /// Whether further written bytes bypass TLS. Both sides must have agreed to stop encrypting.
  package var writesPlain: Bool = false
  /// The number of records, in both directions together, after which both keys are replaced. RFC 8446,
  /// section 5.5, allows 2^24.5 records in one direction for an AES-GCM key.
  package var recordsPerKey: Int = 1 << 22
  /// An upper bound on the number of records since the keys were last replaced. Every call of `SSL_read`
  /// counts as one record.
  private var recordCount: Int = 0

  package init(context: TLSContext, isClient: Bool) throws(TLSError) {
    guard let session = SSL_new(context.pointer) else { throw TLSError("start TLS") }
    self.session = session
    guard let bio = buffers.makeBIO() else { throw TLSError("start TLS") }
    SSL_set_bio(session, bio, bio)
    if isClient { SSL_set_connect_state(session) } else { SSL_set_accept_state(session) }
  }

  deinit { SSL_free(session) }

  /// Whether bytes are waiting for `flush` to send them.
  package var hasOutput: Bool { buffers.hasOutput }

  /// Buffers the bytes that have arrived on `socket`, for `handshake` or `read`. Returns false at the end of
  /// the stream.
  package func fill(from socket: Socket) throws(SystemError) -> Bool {
    try buffers.fill(from: socket, isLarge: receivesInBulk)
  }

  /// Sends the buffered output until none is left or the socket is full.
  package func flush(to socket: Socket) throws(SystemError) { try buffers.flush(to: socket) }

  /// Advances the handshake, and returns whether it is complete.
  package func handshake() throws(TLSError) -> Bool {
    ERR_clear_error()
    return try progress(of: SSL_do_handshake(session), "complete the TLS handshake") > 0
  }

  /// The name of the cipher suite that the handshake chose.
  package var cipherSuite: String { String(cString: SSL_CIPHER_get_name(SSL_get_current_cipher(session))) }

  /// The peer's certificate, followed by any issuers that the peer sent. It is empty before the handshake.
  package var peerCertificates: [Certificate] {
    guard let own = SSL_get0_peer_certificate(session) else { return [] }
    let chain: OpaquePointer? = SSL_get_peer_cert_chain(session)
    // On a client, OpenSSL's chain begins with the peer's own certificate. On a server, the chain omits it.
    let issuers: [OpaquePointer] = (0..<max(0, ferry_chain_count(chain))).compactMap {
      ferry_chain_item(chain, $0)
    }.filter { $0 != own }
    return ([own] + issuers).map(Certificate.init(sharing:))
  }

  /// Returns `count` bytes of keying material that only the two ends of this connection can compute (RFC
  /// 8446, section 7.5).
  package func exportedSecret(label: String, count: Int) throws(TLSError) -> [UInt8] {
    var secret = [UInt8](repeating: 0, count: count)
    guard SSL_export_keying_material(session, &secret, count, label, label.utf8.count, nil, 0, 0) == 1 else {
      throw TLSError("derive a key from the connection")
    }
    return secret
  }

  /// Decrypts received bytes and appends them to `buffer`. Returns true if the buffer is full, and false if
  /// the received bytes ran out first.
  package func read(into buffer: Buffer) throws(TLSError) -> Bool {
    ERR_clear_error()
    while buffer.count < buffer.capacity {
      let count: Int = try buffer.withStorage { (storage) throws(TLSError) in
        let rest = UnsafeMutableRawBufferPointer(rebasing: storage[buffer.count...])
        if readsPlain { return buffers.take(into: rest) }
        recordCount += 1
        return try progress(of: SSL_read(session, rest.baseAddress, Int32(clamping: rest.count)), "decrypt")
      }
      if count == 0 { return false }
      buffer.count += count
    }
    return true
  }

  /// Encrypts all of `head` and then all of `body`, and buffers the result for `flush`.
  package func write(_ head: [UInt8], _ body: Buffer? = nil) throws(TLSError) {
    let size: Int = head.count + (body?.count ?? 0)
    // `head` and `body` are encrypted separately, so each may end with a partly filled record.
    let records: Int = (size >> Self.recordSizeLog) + 2
    buffers.expectedOutput = size + records * Self.recordOverhead
    ERR_clear_error()
    guard head.withUnsafeBytes(append), body?.withBytes(append) ?? true else { throw TLSError("encrypt") }
  }

  /// Adds `bytes` to the output, encrypted unless `writesPlain` is set. Returns false if encryption fails.
  private func append(_ bytes: UnsafeRawBufferPointer) -> Bool {
    guard writesPlain || bytes.isEmpty else {
      updateKeysIfDue()
      recordCount += (bytes.count >> Self.recordSizeLog) + 1
      return SSL_write(session, bytes.baseAddress, Int32(clamping: bytes.count)) == bytes.count
    }
    buffers.append(bytes)
    return true
  }

  /// Schedules a TLS key update after `recordsPerKey` records, which is sent with the next write. The update
  /// also requests that the peer replace its key, since a peer may never do so by itself.
  private func updateKeysIfDue() {
    guard recordCount >= recordsPerKey, SSL_is_init_finished(session) == 1 else { return }
    if SSL_key_update(session, SSL_KEY_UPDATE_REQUESTED) == 1 { recordCount = 0 }
  }

  /// Interprets the result of an OpenSSL call. Returns a positive result unchanged, returns 0 if the call
  /// needs more input, and otherwise throws.
  private func progress(of result: Int32, _ action: String) throws(TLSError) -> Int {
    if result > 0 { return Int(result) }
    guard SSL_get_error(session, result) == SSL_ERROR_WANT_READ else { throw TLSError(action) }
    return 0
  }
}
