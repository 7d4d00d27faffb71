import FoundationEssentials
import NearbyPlatform
import NearbyPlatformHTTP

/// Collects a request's JSON, within bounds of size and time.
final class JSONBody: HTTPBodySink {
  private let limit: Int
  private let deadline: ContinuousClock.Instant = .now + GatewayLimits.documentTime
  private let answer: ([UInt8]) throws -> HTTPResponse
  private let afterwards: () -> Void
  private var bytes: [UInt8] = []

  /// `afterwards` runs when the request is over, whether or not `answer` ran.
  init(
    of request: HTTPRequest, limit: Int, answer: @escaping ([UInt8]) throws -> HTTPResponse,
    afterwards: @escaping () -> Void = {}
  ) throws {
    self.limit = limit
    self.answer = answer
    self.afterwards = afterwards
    if request.contentLength ?? 0 > limit { throw tooLarge }
  }

  func append(_ piece: UnsafeRawBufferPointer) throws {
    guard bytes.count + piece.count <= limit else { throw tooLarge }
    guard .now < deadline else { throw Refusal(408, "The request took too long to arrive.") }
    bytes += piece
  }

  func finish() throws -> HTTPResponse { try answer(exchange(&bytes, with: [])) }

  func close() { afterwards() }

  private var tooLarge: Refusal {
    Refusal(413, "The request is larger than \(formattedSize(Int64(limit))). Send fewer files at a time.")
  }
}

/// The decoder spends tens of bytes on each value before it looks at any, so their number is bounded first.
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

func decodeJSON<Value: Decodable>(_ bytes: [UInt8]) throws -> Value {
  let valuesPerFile: Int = 16
  guard countValues(inJSON: bytes) <= GatewayLimits.offerFiles * valuesPerFile else {
    throw Refusal(413, "The request lists too much. Send fewer files at a time.")
  }
  guard let value = try? JSONDecoder().decode(Value.self, from: Data(bytes)) else {
    throw Refusal(400, "The request is not the JSON that was expected.")
  }
  return value
}

/// For values made only of strings, integers and flags, which always encode.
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
