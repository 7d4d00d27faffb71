import NearbyPlatform
import NearbyPlatformHTTP

/// Collects a request's JSON body in memory, and passes it to a closure that makes the response. Both
/// gateways use it for every request that carries JSON. It refuses a body that is too large or too slow, so a
/// client cannot hold memory without limit.
final class JSONBody: HTTPBodySink {
  private let limit: Int
  private let deadline: ContinuousClock.Instant = .now + GatewayLimits.documentTime
  private let answer: ([UInt8]) throws -> HTTPResponse
  private let afterwards: () -> Void
  private var bytes: [UInt8] = []

  /// Creates a sink for at most `limit` bytes. `answer` gets the complete body. `afterwards` runs when the
  /// request is over, whether or not `answer` ran.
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
