import NearbyPlatform
import NearbyWire

/// Reads the answers on one channel, and refuses what was not asked for.
final class AnswerReader {
  static let unexpected = WireError("content arrived that was not requested")

  private let decoder = ChunkDecoder()
  /// Oldest first. Nil for a request that is not for bytes.
  private var ledgers: [RequestLedger?] = []

  func expectAnswer(to request: ContentRequest) {
    ledgers.append(request.form == .bytes ? RequestLedger(request.ranges) : nil)
  }

  /// Every chunk is decoded, wanted or not, since later ones may refer back to it.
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
