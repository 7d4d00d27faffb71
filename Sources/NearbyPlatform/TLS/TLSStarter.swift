import CNearbyOpenSSL

/// Starts one identity's TLS streams.
///
/// Setting up takes longer than a round trip on a LAN, so another thread makes the context and the first
/// client's key share while the owner gets ready to dial.
package final class TLSStarter: Sendable {
  private struct State {
    var context: TLSContext?
    var spare: TLSStream?
    var isStopped: Bool = false
  }

  private let credentials: Credentials
  private let state = Locked<State>(State())

  package init(_ credentials: Credentials) {
    self.credentials = credentials
    // Whatever fails here fails again for the first caller, who can report it.
    try? startThread { try? self.prepare() }
  }

  /// Throws if TLS cannot use the identity.
  package func check() throws(TLSError) {
    _ = try state.withLock { (state) throws(TLSError) in try context(&state) }
  }

  package func stream(isClient: Bool) throws(TLSError) -> TLSStream {
    try state.withLock { (state) throws(TLSError) in
      if isClient, let spare = state.spare.take() { return spare }
      return try TLSStream(context: context(&state), isClient: isClient)
    }
  }

  /// Returns once the other thread is done with OpenSSL, which frees its state when the process exits.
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
