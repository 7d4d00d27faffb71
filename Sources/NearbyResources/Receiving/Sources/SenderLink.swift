import Nearby
import NearbyWire

/// A `ContentSource` that requests content from the sender over one link. `SourcePool` creates one for each
/// link.
///
/// It ignores write errors. A later `poll` throws the cause, after it has returned the content that had
/// already arrived.
final class SenderLink: ContentSource {
  let traits = SourceTraits(isSender: true, depth: ResourceLimits.pipelinedRequests)
  private let link: LinkChannel
  private let offer: OfferConversation
  private let answers = AnswerReader()

  init(_ link: LinkChannel, of offer: OfferConversation) {
    self.link = link
    self.offer = offer
  }

  var carrier: Carrier { link.carrier }

  func ask(_ request: ContentRequest) async {
    answers.expectAnswer(to: request)
    try? await link.send(.request(request))
  }

  func trim(at offset: Int64) async { try? await link.send(.trim(offset)) }

  func poll() async throws -> SourceEvent? {
    while let (message, record) = try await offer.channel.poll(link) {
      if try !offer.handle(message) { return try answers.read(message, record) }
    }
    return nil
  }

  /// Does nothing, because the link belongs to the `OfferConversation`, which still needs it after fetching
  /// ends.
  func close() {}
}
