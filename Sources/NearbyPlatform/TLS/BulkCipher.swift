import CNearbyOpenSSL

/// The cipher that one side of a TLS connection prefers, from which `TLSContext` orders its cipher suites. A
/// connection uses ChaCha20 if either side prefers it.
package enum BulkCipher: Sendable {
  case aes
  /// ChaCha20 is several times as fast as AES on a processor without AES instructions.
  case chaCha20

  /// The faster cipher on this machine's processor.
  package static let fastest = BulkCipher(
    forCapabilities: OPENSSL_info(OPENSSL_INFO_CPU_SETTINGS).map { String(cString: $0) } ?? "")

  /// The position of the bit for AES instructions in OpenSSL's first capability number, for x86 and for ARM.
  private static let aesBits: [Substring: Int] = ["OPENSSL_ia32cap": 57, "OPENSSL_armcap": 2]

  /// Chooses the faster cipher from OpenSSL's description of the processor, such as `OPENSSL_armcap=0x81`. An
  /// unrecognised description gives AES.
  package init(forCapabilities description: String) {
    let words: [Substring] = description.split { "=: ".contains($0) }
    guard words.count > 1, let bit = Self.aesBits[words[0]],
      let flags = UInt64(words[1].dropFirst(2), radix: 16)
    else {
      self = .aes
      return
    }
    let hasAESInstructions: Bool = (flags >> bit) & 1 == 1
    self = hasAESInstructions ? .aes : .chaCha20
  }

  /// The TLS 1.3 cipher suites in order of preference, in OpenSSL's list format.
  var suites: String {
    switch self {
    case .aes: "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_256_GCM_SHA384"
    case .chaCha20: "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384"
    }
  }
}
