import Nearby
import NearbyPlatform
import NearbyWire

extension Session {
  /// Offers a resource and returns once the peer has verified it and flushed it to disk.
  ///
  /// While the session reconnects by itself, or the peer restarts and joins again, the transfer resumes. After `.connectionLost`,
  /// `.interrupted`, `.noSpace` or `.storage`, sending the same resource again resumes it.
  /// - Throws: `NearbyError`, or `CancellationError` if the task is cancelled, which also leaves the
  ///   transfer resumable. `.sourceChanged` means that a file was written while it was being sent.
  @discardableResult
  public func send(
    _ resource: Resource, to peer: Peer, options: SendOptions = SendOptions(), transfer: Transfer = Transfer()
  ) async throws -> Receipt {
    let isResumed: Bool = transfer.isCutOff
    return try await transfer.attempt {
      let scanned: Resource = try await resource.scanned()
      transfer.whenCancelled(nil)
      do {
        return try await send(scanned, to: peer, options: options, transfer: transfer, isResumed: isResumed)
      } catch {
        attachment(SenderSteering.init).passOnCancel(of: transfer, sending: scanned, to: peer, in: self)
        throw error
      }
    }
  }

  /// Makes one attempt after another, for as long as the session brings the peer back.
  private func send(
    _ resource: Resource, to peer: Peer, options: SendOptions, transfer: Transfer, isResumed: Bool
  )
    async throws -> Receipt
  {
    var loss: NearbyError?
    while true {
      let items = try OutgoingItems([resource]) { _ in }
      let channel: TransferChannel
      do {
        channel = try await openChannel(to: peer, for: transfer)
      } catch let error as NearbyError where error.code != .cancelled {
        throw loss ?? error
      }
      try await attachment(SenderSteering.init).prepare(
        toOffer: resource, to: peer, in: self, isResumed: isResumed || loss != nil)
      do {
        return try await Sender(items, options: options, transfer: transfer).run(on: channel)
      } catch let error as NearbyError where error.code == .connectionLost {
        loss = error
      }
    }
  }

  /// Offers scanned resources, and returns once `report` has heard how each ended. An error stands for all that
  /// were not reported. There may be several only if none `travelsAlone`.
  ///
  /// This is one attempt. What is left may be offered again in any grouping.
  package func send(
    items resources: [Resource], to peer: Peer, options: SendOptions = SendOptions(),
    transfer: Transfer = Transfer(),
    report: @escaping ItemListener<Receipt>
  ) async throws {
    try await transfer.attempt {
      let items: OutgoingItems = try await onBlockingThreads { try OutgoingItems(resources, report: report) }
      let channel: TransferChannel = try await openChannel(to: peer, for: transfer)
      do {
        _ = try await Sender(items, options: options, transfer: transfer).run(on: channel)
      } catch  where items.unsettledCount == 0 {}
    }
  }

  /// Opens a channel on which this side, as the sender, and `peer` steer what is sent. It waits for no answer.
  ///
  /// Nil if the peer's version knows no steering.
  package func openSteeringChannel(to peer: Peer) async throws -> SteeringChannel? {
    try checkIsMember(peer)
    guard supports(.steering, peer) else { return nil }
    let channel = TransferChannel(try await openResourceChannel(to: peer), peer: peer)
    try await channel.send(.steering([]))
    return SteeringChannel(channel)
  }

  private func openChannel(to peer: Peer, for transfer: Transfer) async throws -> TransferChannel {
    try await transfer.unlessCancelled(isWhole: false) {
      TransferChannel(try await self.openResourceChannel(to: peer), peer: peer)
    }
  }

  /// The resources that peers offer, until the session closes. Each waits until it is read and goes to one reader,
  /// so a later loop carries on where an earlier one stopped.
  ///
  /// A transfer that was cut off makes `accept` throw, and comes again as a new offer with the same ID.
  public var offers: AsyncStream<ResourceOffer> {
    offers(steering: attachment(OfferQueue.init).accepted.answer)
  }

  /// Like `offers`. `steering` runs for each steering channel that a peer opens, which is closed when it returns.
  package func offers(steering: @escaping @Sendable (SteeringChannel) async -> Void) -> AsyncStream<
    ResourceOffer
  > {
    attachment(OfferQueue.init).offers(on: resourceChannels, steering: steering)
  }
}
