import FerryGateways
import FerryHome
import NearbyPlatform

/// Decodes JSON from a server or another client, or returns nil if it is malformed or has another shape.
func decoded<Value: Decodable>(_ bytes: [UInt8]) -> Value? { try? decodeJSON(bytes) }

/// Returns a server's or another client's own words, short enough and safe to print.
func quoted(_ text: String) -> String {
  "\"\(printable(String(trimmed(text).unicodeScalars.prefix(WormholeLimits.quotedLength))))\""
}

/// Derives a key for one purpose, as every layer of the protocol does.
func derive(_ key: [UInt8], _ purpose: String) throws -> [UInt8] { try hkdf(key, info: Array(purpose.utf8)) }

extension JSONObject {
  var bytes: [UInt8] { Array(line.utf8) }
}

extension [UInt8] {
  /// Returns nil unless `text` has two hexadecimal digits for each byte.
  init?(hexadecimal text: some StringProtocol) {
    self.init()
    var high: UInt8?
    for unit in text.utf8 {
      guard let digit = Character(Unicode.Scalar(unit)).hexDigitValue.map(UInt8.init) else { return nil }
      if let first = high.take() { append(first << 4 | digit) } else { high = digit }
    }
    if high != nil { return nil }
  }
}
