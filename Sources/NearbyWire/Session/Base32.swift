/// Crockford's base 32, for IDs, tickets and tags. Its alphabet avoids characters that people confuse when
/// they read or type.
package enum Base32 {
  private static let alphabet: [UInt8] = Array("0123456789ABCDEFGHJKMNPQRSTVWXYZ".utf8)

  package static func encode(_ bytes: [UInt8]) -> String {
    var text: [UInt8] = []
    var pending: Int = 0
    var bits: Int = 0
    for byte in bytes {
      pending = (pending & 0xFF) << 8 | Int(byte)
      bits += 8
      while bits >= 5 {
        bits -= 5
        text.append(alphabet[pending >> bits & 31])
      }
    }
    if bits > 0 { text.append(alphabet[pending << (5 - bits) & 31]) }
    return String(decoding: text, as: UTF8.self)
  }

  /// Decodes `text`, or returns nil if it is invalid. Ignores letter case, dashes and white space, and reads
  /// O as 0 and I or L as 1.
  package static func decode(_ text: some Sequence<UInt8>) -> [UInt8]? {
    var bytes: [UInt8] = []
    var pending: Int = 0
    var bits: Int = 0
    for character in text where !"- \t\r\n".utf8.contains(character) {
      guard let digit = digit(character) else { return nil }
      pending = (pending & 0xFF) << 5 | digit
      bits += 5
      if bits >= 8 {
        bits -= 8
        bytes.append(UInt8(truncatingIfNeeded: pending >> bits))
      }
    }
    // Only zero bits that pad the last digit may be left over.
    return bits < 5 && pending & (1 << bits - 1) == 0 ? bytes : nil
  }

  private static func digit(_ character: UInt8) -> Int? {
    let isLowerCase: Bool = (UInt8(ascii: "a")...UInt8(ascii: "z")).contains(character)
    switch isLowerCase ? character - 32 : character {
    case UInt8(ascii: "O"): return 0
    case UInt8(ascii: "I"), UInt8(ascii: "L"): return 1
    case let other: return alphabet.firstIndex(of: other)
    }
  }
}
