/// Returns `bytes` as text that is safe to show on one line of a terminal or log.
///
/// Control characters, line separators, direction overrides and bytes that are not UTF-8 become backslash
/// escapes. All other characters, including non-Latin letters, are unchanged.
package func printable(_ bytes: some Collection<UInt8>) -> String {
  let all: [UInt8] = Array(bytes)
  if all.allSatisfy(isPrintableASCII) { return String(decoding: all, as: UTF8.self) }
  var text = String.UnicodeScalarView()
  var parser = Unicode.UTF8.ForwardParser()
  var iterator: [UInt8].Iterator = all.makeIterator()
  var position: Int = 0
  while true {
    switch parser.parseScalar(from: &iterator) {
    case .emptyInput:
      return String(text)
    case .error(let length):
      for byte in all[position..<position + length] { text += "\\x\(hexadecimal([byte]))".unicodeScalars }
      position += length
    case .valid(let units):
      let scalar: Unicode.Scalar = Unicode.UTF8.decode(units)
      if let escape = escape(for: scalar) { text += escape.unicodeScalars } else { text.append(scalar) }
      position += units.count
    }
  }
}

/// Returns `text` with every character escaped that is unsafe on one line of a terminal or log.
package func printable(_ text: String) -> String {
  let isPlain: Bool? = text.utf8.withContiguousStorageIfAvailable { $0.allSatisfy(isPrintableASCII) }
  return isPlain == true ? text : printable(text.utf8)
}

package func isPrintable(_ scalar: Unicode.Scalar) -> Bool { escape(for: scalar) == nil }

@inlinable package func isPrintableASCII(_ byte: UInt8) -> Bool { byte >= 0x20 && byte < 0x7F }

/// Returns `bytes` as two lower-case hexadecimal digits each, without separators.
package func hexadecimal(_ bytes: some Sequence<UInt8>) -> String {
  func digit(_ value: UInt8) -> UInt8 {
    value < 10 ? UInt8(ascii: "0") + value : UInt8(ascii: "a") + value - 10
  }
  var digits: [UInt8] = []
  digits.reserveCapacity(bytes.underestimatedCount * 2)
  for byte in bytes {
    digits.append(digit(byte >> 4))
    digits.append(digit(byte & 15))
  }
  return String(decoding: digits, as: UTF8.self)
}

/// Returns the backslash escape for `scalar`, or nil if the character is safe to show as it is.
private func escape(for scalar: Unicode.Scalar) -> String? {
  switch scalar.value {
  case 0x0A: "\\n"
  case 0x0D: "\\r"
  case 0x09: "\\t"
  case 0..<0x20, 0x7F: "\\x" + hexadecimal([UInt8(scalar.value)])
  // These are the C1 controls, the marks that change text direction, and the line separators.
  case 0x80...0x9F, 0x061C, 0x200E, 0x200F, 0x2028...0x202E, 0x2066...0x2069:
    "\\u{\(String(scalar.value, radix: 16))}"
  default: nil
  }
}
