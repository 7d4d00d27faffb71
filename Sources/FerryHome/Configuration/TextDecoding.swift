import FoundationEssentials
import NearbyPlatform

/// Decodes the bytes of a configuration file, and turns CRLF and CR line ends into "\n".
///
/// A file that starts with a UTF-16 byte-order mark is UTF-16, and any other is UTF-8. The result has no
/// mark. `file` only names the file in the error.
func decodedText(_ bytes: [UInt8], of file: LocalPath) throws(ConfigurationError) -> [Unicode.Scalar] {
  let isUTF16: Bool = bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF])
  // Foundation ignores an odd last byte of UTF-16.
  let isTruncated: Bool = isUTF16 && !bytes.count.isMultiple(of: 2)
  // UTF-32, and UTF-16 without a mark, can decode without an error, but the result then holds NULs.
  guard !isTruncated, let text = String(bytes: bytes, encoding: isUTF16 ? .utf16 : .utf8),
    !text.utf8.contains(0)
  else {
    throw ConfigurationError("\(file) is not UTF-8 text. Save it as UTF-8.")
  }
  return text.flatMap { $0 == "\r\n" || $0 == "\r" ? "\n".unicodeScalars : $0.unicodeScalars }
}
