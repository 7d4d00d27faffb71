import Nearby
import NearbyPlatform
import NearbyWire

/// What the sender has told a receiver about its fellows, and the digests that it has yet to send.
final class RelayOrders: Sendable {
  struct Grant: Equatable, Sendable {
    let hop: Int
    let fellow: PeerID
  }

  enum Source: Equatable, Sendable {
    case undecided, sender
    case fellow(hop: Int, PeerID, JoinDetails)
  }

  /// Filled with the answer to one request for digests.
  typealias Slot = Locked<[[UInt8]]?>

  let grant = Watched<Grant?>(nil)
  let source: Watched<Source>
  private let channel: TransferChannel
  private let slots = Locked<[Slot]>([])

  init(on channel: TransferChannel, beginsDirectly: Bool) {
    self.channel = channel
    source = Watched(beginsDirectly ? .sender : .undecided)
  }

  func hear(_ message: RelayMessage) throws {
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

  func hasRoom(forBlocks count: Int) -> Bool {
    slots.withLock { $0.count } + count / RelayLimits.blocksPerRequest < RelayLimits.digestRequests
  }

  /// Only one task may ask, since answers are matched by their order.
  func askForDigests(of blocks: [Range<Int64>]) async -> Slot {
    let slot: Slot = Locked(nil)
    slots.withLock { $0.append(slot) }
    await tell(.digestRequest(blocks))
    return slot
  }

  /// If the channel refuses, the next read says why.
  func tell(_ message: RelayMessage) async { try? await channel.send(.relay(message)) }
}
