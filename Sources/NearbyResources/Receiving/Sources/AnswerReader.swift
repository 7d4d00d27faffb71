import NearbyPlatform
import NearbyWire

/// Decodes the answers that arrive on one channel, and refuses content that was not requested.
///
/// `SenderLink` and `FellowSource` each own a reader. They must call `expectAnswer` for each request, in the
/// order in which the requests are sent.
final class AnswerReader {
  static let unexpected = WireError("content arrived that was not requested")

  private let decoder = ChunkDecoder()
  /// The bytes still owed for each unanswered request, oldest first. An element is nil if its request is not
  /// for bytes.
  private var ledgers: [RequestLedger?] = []

  func expectAnswer(to request: ContentRequest) {
    ledgers.append(request.form == .bytes ? RequestLedger(request.ranges) : nil)
  }

  /// Converts one message of an answer into an event. Every `data` message must be passed in, even if its
  /// content is no longer needed, because later compressed chunks may refer to it.
  func read(_ message: ResourceMessage, _ record: Buffer) throws -> SourceEvent {
    guard !ledgers.isEmpty else { throw Self.unexpected }
    switch message {
    case .data(let header):
      guard try ledgers[0]?.take(header.length, at: header.offset) != nil else { throw Self.unexpected }
      return .content(try decoder.decode(header, record))
    case .digests, .chunks:
      guard ledgers[0] == nil else { throw Self.unexpected }
      return .page(message)
    case .done:
      ledgers.removeFirst()
      return .done
    default:
      throw Self.unexpected
    }
  }
}
