import NearbyPlatform
import NearbyWire

/// Somewhere that a receiver can ask for content. Only the task that fetches uses it.
///
/// It rings the transfer's bell whenever `poll` has something new, or its traits have changed.
protocol ContentSource: AnyObject {
  var carrier: Carrier { get }
  var traits: SourceTraits { get }

  /// Requests are answered in order. If the source cannot be reached, `poll` says so.
  func ask(_ request: ContentRequest) async
  /// The requests so far need nothing at or past `offset`. The source may send it all the same.
  func trim(at offset: Int64) async
  /// The next part of an answer, if one has come. It does not wait. A source that throws is dropped, and what
  /// it owed is asked of the others; but an error of the sender's ends the transfer.
  func poll() async throws -> SourceEvent?
  /// It has been dropped, or the transfer is over.
  func close()
}

enum SourceEvent {
  /// Content that is known to be right.
  case content(Chunk)
  /// Digests, or descriptions of chunks.
  case page(ResourceMessage)
  case done
}

/// Lets other tasks give a transfer sources besides its sender.
final class SourceRoster: Sendable {
  typealias Maker = @Sendable () -> any ContentSource

  private let state = Locked<(newcomers: [Maker], senderRole: SenderRole)>(([], .sole))
  private let bell: Bell

  init(ringing bell: Bell) { self.bell = bell }

  /// `make` runs on the task that fetches.
  func add(_ make: @escaping Maker) {
    state.withLock { $0.newcomers.append(make) }
    bell.ring()
  }

  func changeSenderRole(_ change: (SenderRole) -> SenderRole) {
    state.withLock { $0.senderRole = change($0.senderRole) }
    bell.ring()
  }

  func takeNews() -> (newcomers: [Maker], senderRole: SenderRole) {
    state.withLock { (exchange(&$0.newcomers, with: []), $0.senderRole) }
  }
}
