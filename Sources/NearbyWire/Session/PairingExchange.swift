/// Agrees on a six-digit code that a relay in the middle cannot steer.
///
/// Each side commits to a nonce, and reveals it only when it holds the other's commitment. So a relay must
/// fix its own nonces before it learns anything that would let it search for two matching codes.
package struct PairingExchange: Sendable {
  package static let valueSize: Int = 32

  private let isDialer: Bool
  private let secret: [UInt8]
  private let digest: @Sendable ([UInt8]) -> [UInt8]
  private var nonce: [UInt8]?
  private var peerCommitment: [UInt8]?
  package private(set) var code: String?

  /// `secret` comes from the TLS exporter, and `digest` is SHA-256.
  package init(isDialer: Bool, secret: [UInt8], digest: @escaping @Sendable ([UInt8]) -> [UInt8]) {
    self.isDialer = isDialer
    self.secret = secret
    self.digest = digest
  }

  /// Returns the frames to send. Only the first call counts: a connection has one code.
  package mutating func begin(nonce: [UInt8]) -> [SessionFrame] {
    guard self.nonce == nil else { return [] }
    self.nonce = nonce
    return [.commit(commitment(to: nonce, byDialer: isDialer))]
      + (peerCommitment == nil ? [] : [.reveal(nonce)])
  }

  /// Takes a `commit` or `reveal`, and returns the frames to send.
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
    code = String(String(1_000_000 + number % 1_000_000).dropFirst())
    return []
  }

  private func commitment(to nonce: [UInt8], byDialer: Bool) -> [UInt8] {
    digest([byDialer ? 0 : 1] + secret + nonce)
  }
}
