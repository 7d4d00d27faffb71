import NearbyPlatform
import NearbyWire

/// A source from which a receiver can request content: one link to the sender, or a fellow receiver.
///
/// `SourcePool` uses it, from the fetching task only. A source must ring the transfer's bell whenever `poll`
/// has something new or its `traits` have changed.
protocol ContentSource: AnyObject {
  var carrier: Carrier { get }
  var traits: SourceTraits { get }

  /// Sends a request. Requests are answered in order. If the source cannot be reached, a later `poll` throws.
  func ask(_ request: ContentRequest) async
  /// Notifies the source that the requests so far need no content at or after `offset`. The source may still
  /// send it.
  func trim(at offset: Int64) async
  /// Returns the next part of an answer, or nil without waiting.
  ///
  /// A source that throws is removed, and its outstanding ranges are requested from other sources. An error
  /// from the sender, other than the loss of one of several links, ends the transfer.
  func poll() async throws -> SourceEvent?
  /// Releases the source, after it has been removed from the pool or the transfer has ended.
  func close()
}

/// One part of a source's answer to a request.
enum SourceEvent {
  /// Requested content, decompressed and verified.
  case content(Chunk)
  /// A message with digests or with descriptions of chunks.
  case page(ResourceMessage)
  /// The end of the answer to the oldest request.
  case done
}
