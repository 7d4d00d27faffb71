import CNearbyOpenSSL

/// What a side would rather encrypt with. A connection uses ChaCha20 if either side prefers it.
package enum BulkCipher: Sendable {
  case aes
  /// Several times as fast as AES on a processor without instructions for that.
  case chaCha20

  package static let fastest = BulkCipher(
    forCapabilities: OPENSSL_info(OPENSSL_INFO_CPU_SETTINGS).map { String(cString: $0) } ?? "")

  /// Where OpenSSL keeps the flag for AES instructions, in the first number of its description.
  private static let aesBits: [Substring: Int] = ["OPENSSL_ia32cap": 57, "OPENSSL_armcap": 2]

  /// Reads OpenSSL's description of the processor, such as `OPENSSL_armcap=0x81`.
  package init(forCapabilities description: String) {
    let words: [Substring] = description.split { "=: ".contains($0) }
    guard words.count > 1, let bit = Self.aesBits[words[0]],
      let flags = UInt64(words[1].dropFirst(2), radix: 16)
    else {
      self = .aes
      return
    }
    self = flags >> bit & 1 == 1 ? .aes : .chaCha20
  }

  var suites: String {
    switch self {
    case .aes: "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"
    case .chaCha20: "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384"
    }
  }
}
