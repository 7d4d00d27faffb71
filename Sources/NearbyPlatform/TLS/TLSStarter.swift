import CNearbyOpenSSL

/// Creates the TLS streams of one node's identity. Any thread may call it.
///
/// Setting up TLS takes longer than a round trip on a LAN. A background thread therefore creates the context
/// and the first client's key share while the node prepares to dial.
package final class TLSStarter: Sendable {
  private struct State {
    var context: TLSContext?
    /// A client stream whose first handshake message is ready. The first outgoing connection takes it.
    var spare: TLSStream?
    var isStopped: Bool = false
  }

  private let credentials: Credentials
  private let state = Locked<State>(State())

  package init(_ credentials: Credentials) {
    self.credentials = credentials
    // Errors are ignored here, because the same step fails again for the first caller, who can report it.
    try? startThread { try? self.prepare() }
  }

  /// Throws if the credentials cannot be used for TLS.
  package func check() throws(TLSError) {
    _ = try state.withLock { (state) throws(TLSError) in try context(&state) }
  }

  /// Returns a stream for a new connection, on which the handshake has yet to be completed.
  package func stream(isClient: Bool) throws(TLSError) -> TLSStream {
    try state.withLock { (state) throws(TLSError) in
      if isClient, let spare = state.spare.take() { return spare }
      return try TLSStream(context: context(&state), isClient: isClient)
    }
  }

  /// Waits for the background thread to finish its use of OpenSSL, or prevents that use if it has not begun.
  /// The process can then exit without freeing state that is in use.
  package func stop() {
    state.withLock {
      $0.isStopped = true
      $0.spare = nil
    }
  }

  private func prepare() throws {
    try state.withLock { state in
      guard !state.isStopped else { return }
      defer { OPENSSL_thread_stop() }
      let stream = try TLSStream(context: context(&state), isClient: true)
      _ = try stream.handshake()
      state.spare = stream
    }
  }

  private func context(_ state: inout State) throws(TLSError) -> TLSContext {
    if let context = state.context { return context }
    let context = try TLSContext(credentials)
    state.context = context
    return context
  }
}
