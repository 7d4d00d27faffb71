import FoundationEssentials
import NearbyPlatformHTTP

/// Estimates the number of values in a JSON document, by counting the commas and opening brackets outside
/// strings. `JSONDecoder` allocates tens of bytes for each value before it validates any, so the number must
/// be checked before decoding.
private func countValues(inJSON bytes: [UInt8]) -> Int {
  var count: Int = 0
  var isQuoted: Bool = false
  var isEscaped: Bool = false
  for byte in bytes {
    if isEscaped {
      isEscaped = false
    } else if byte == UInt8(ascii: "\"") {
      isQuoted.toggle()
    } else if isQuoted {
      isEscaped = byte == UInt8(ascii: "\\")
    } else if byte == UInt8(ascii: ",") || byte == UInt8(ascii: "[") || byte == UInt8(ascii: "{") {
      count += 1
    }
  }
  return count
}

/// Decodes untrusted JSON. Throws a `Refusal` if it is malformed or has more values than the largest offer.
package func decodeJSON<Value: Decodable>(_ bytes: [UInt8]) throws -> Value {
  let valuesPerFile: Int = 16
  guard countValues(inJSON: bytes) <= GatewayLimits.offerFiles * valuesPerFile else {
    throw Refusal(413, "The request lists too much. Send fewer files at a time.")
  }
  guard let value = try? JSONDecoder().decode(Value.self, from: Data(bytes)) else {
    throw Refusal(400, "The request is not the JSON that was expected.")
  }
  return value
}

/// Encodes `value` as JSON. The value must consist only of strings, integers and Booleans, whose encoding
/// cannot fail.
func encodeJSON(_ value: some Encodable) -> [UInt8] {
  let encoder = JSONEncoder()
  encoder.outputFormatting = .withoutEscapingSlashes
  return Array((try? encoder.encode(value)) ?? Data())
}

extension HTTPResponse {
  init(status: Int = 200, json: some Encodable) {
    self.init(status: status, headers: ["Content-Type": "application/json"], body: .bytes(encodeJSON(json)))
  }
}
