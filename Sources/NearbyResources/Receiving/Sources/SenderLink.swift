import Nearby
import NearbyWire

/// The sender, as reached over one link.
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

  // If the channel refuses, the next read says why, after yielding the content that had already arrived.

  func ask(_ request: ContentRequest) async {
    answers.expectAnswer(to: request)
    try? await link.send(.request(request))
  }

  func trim(at offset: Int64) async { try? await link.send(.trim(offset)) }

  func poll() async throws -> SourceEvent? {
    while let (message, record) = try await offer.channel.poll(link) {
      if try !offer.hear(message) { return try answers.read(message, record) }
    }
    return nil
  }

  /// The link belongs to the conversation, which outlasts the fetching.
  func close() {}
}
