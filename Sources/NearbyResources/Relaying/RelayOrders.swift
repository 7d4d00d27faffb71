import Nearby
import NearbyPlatform
import NearbyWire

/// The sender's current relay instructions to one receiver, and that receiver's outstanding requests for
/// digests.
///
/// `OfferConversation` passes in the sender's `relay` messages. `RelayParticipant` follows the instructions,
/// and `FellowSource` requests the digests.
final class RelayOrders: Sendable {
  /// The sender's instruction to serve content to one fellow receiver.
  struct Grant: Equatable, Sendable {
    let hop: Int
    let fellow: PeerID
  }

  /// The device from which the sender has told this receiver to fetch content.
  enum Source: Equatable, Sendable {
    case undecided, sender
    case fellow(hop: Int, PeerID, JoinDetails)
  }

  /// A box that holds nil until the sender answers one request for digests, and then holds the digests.
  typealias Slot = Locked<[[UInt8]]?>

  let grant = Watched<Grant?>(nil)
  let source: Watched<Source>
  private let channel: TransferChannel
  /// The slots of the unanswered requests for digests, oldest first.
  private let slots = Locked<[Slot]>([])

  init(on channel: TransferChannel, beginsDirectly: Bool) {
    self.channel = channel
    source = Watched(beginsDirectly ? .sender : .undecided)
  }

  /// Applies a `relay` message from the sender: whom to serve, where to fetch from, or the digests that were
  /// requested. Throws if the message breaks the protocol.
  func handle(_ message: RelayMessage) throws {
    switch message {
    case .grant(let hop, let fellow): grant.set(PeerID(bytes: fellow).map { Grant(hop: hop, fellow: $0) })
    case .revocation: grant.set(nil)
    case .introduction(let hop, let fellow, let joinDetails):
      source.set(PeerID(bytes: fellow).map { .fellow(hop: hop, $0, joinDetails) } ?? .sender)
    case .direct: source.set(.sender)
    case .digests(let digests):
      guard let slot = slots.withLock({ $0.isEmpty ? nil : $0.removeFirst() }) else {
        throw AnswerReader.unexpected
      }
      slot.withLock { $0 = digests }
      channel.links.bell.ring()
    default: throw WireError("a sender sent a receiver's message")
    }
  }

  /// Returns whether the digests of `count` more blocks can be requested within the protocol's limit on
  /// unanswered requests.
  func hasRoom(forBlocks count: Int) -> Bool {
    slots.withLock { $0.count } + count / RelayLimits.blocksPerRequest < RelayLimits.digestRequests
  }

  /// Requests the digests of `blocks` from the sender, and returns the slot that will receive them. Only one
  /// task may call it, because answers are matched to requests by their order.
  func askForDigests(of blocks: [Range<Int64>]) async -> Slot {
    let slot: Slot = Locked(nil)
    slots.withLock { $0.append(slot) }
    await send(.digestRequest(blocks))
    return slot
  }

  /// Sends a `relay` message to the sender. A write error is ignored, because the next read throws the cause.
  func send(_ message: RelayMessage) async { try? await channel.send(.relay(message)) }
}
