/// The exchange by which the two ends of a connection derive a six-digit pairing code that a man in the
/// middle cannot choose. `Membership` runs one for each connection.
///
/// Each side commits to a nonce, and reveals it only when it holds the other's commitment. So an attacker
/// must fix its own nonces before it learns anything that would let it search for two matching codes.
package struct PairingExchange: Sendable {
  package static let valueSize: Int = 32

  private let isDialer: Bool
  private let secret: [UInt8]
  private let digest: @Sendable ([UInt8]) -> [UInt8]
  private var nonce: [UInt8]?
  private var peerCommitment: [UInt8]?
  /// The six digits, or nil until both nonces have been revealed.
  package private(set) var code: String?

  /// Creates an exchange. `secret` comes from the TLS exporter, and `digest` computes SHA-256.
  package init(isDialer: Bool, secret: [UInt8], digest: @escaping @Sendable ([UInt8]) -> [UInt8]) {
    self.isDialer = isDialer
    self.secret = secret
    self.digest = digest
  }

  /// Commits to `nonce`, and returns the frames to send. Later calls do nothing, since a connection has one
  /// code.
  package mutating func begin(nonce: [UInt8]) -> [SessionFrame] {
    guard self.nonce == nil else { return [] }
    self.nonce = nonce
    let commit: SessionFrame = .commit(commitment(to: nonce, byDialer: isDialer))
    return peerCommitment == nil ? [commit] : [commit, .reveal(nonce)]
  }

  /// Handles the peer's `commit` or `reveal`, and returns the frames to send.
  package mutating func handle(_ frame: SessionFrame) throws(WireError) -> [SessionFrame] {
    if case .commit(let value) = frame, peerCommitment == nil {
      peerCommitment = value
      return nonce.map { [.reveal($0)] } ?? []
    }
    guard case .reveal(let peerNonce) = frame, let nonce, code == nil else { throw frame.outOfPlace }
    guard commitment(to: peerNonce, byDialer: !isDialer) == peerCommitment else {
      throw WireError("its pairing nonce does not match its commitment")
    }
    let hash: [UInt8] = digest([2] + secret + (isDialer ? nonce + peerNonce : peerNonce + nonce))
    let number: UInt64 = hash.prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
    // Adding a million and removing its leading 1 pads the code with zeros.
    code = String(String(1_000_000 + number % 1_000_000).dropFirst())
    return []
  }

  private func commitment(to nonce: [UInt8], byDialer: Bool) -> [UInt8] {
    digest([byDialer ? 0 : 1] + secret + nonce)
  }
}
