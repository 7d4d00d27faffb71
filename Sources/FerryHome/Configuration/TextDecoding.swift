import FoundationEssentials
import NearbyPlatform

extension String {
  /// Decodes a text file: UTF-16 if it starts with that byte-order mark, and otherwise UTF-8. The result has
  /// no mark. It is nil if the bytes are not such text.
  package init?(textFile bytes: [UInt8]) {
    let isUTF16: Bool = bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF])
    // Foundation ignores an odd last byte of UTF-16.
    if isUTF16, !bytes.count.isMultiple(of: 2) { return nil }
    // UTF-32, and UTF-16 without a mark, can decode without an error, but the result then holds NULs.
    guard let text = String(bytes: bytes, encoding: isUTF16 ? .utf16 : .utf8), !text.utf8.contains(0) else {
      return nil
    }
    self.init(Substring(text.unicodeScalars.trimmingPrefix(["\u{FEFF}"])))
  }
}

/// Decodes the bytes of a configuration file, and turns CRLF and CR line ends into "\n". `file` only names
/// the file in the error.
func decodedText(_ bytes: [UInt8], of file: LocalPath) throws(ConfigurationError) -> [Unicode.Scalar] {
  guard let text = String(textFile: bytes) else {
    throw ConfigurationError("\(file) is not UTF-8 text. Save it as UTF-8.")
  }
  return text.flatMap { $0 == "\r\n" || $0 == "\r" ? "\n".unicodeScalars : $0.unicodeScalars }
}
