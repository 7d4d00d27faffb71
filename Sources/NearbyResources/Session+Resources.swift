import Nearby
import NearbyPlatform
import NearbyWire

extension Session {
  /// Offers a resource to `peer`, and returns once the peer has verified it and flushed it to disk.
  ///
  /// The transfer resumes by itself when the session reconnects, or when the peer restarts and joins again. A
  /// sequence of bytes cannot resume once it has begun to be read. Cancelling the task stops the transfer and
  /// keeps what has arrived, whereas `Transfer.cancel` discards it.
  /// - Throws: `CancellationError` if the task is cancelled, and otherwise `NearbyError`. After a cancelled
  ///   task, `.connectionLost`, `.interrupted`, `.noSpace` or `.storage`, sending the same resource again
  ///   resumes it. `.declined` means that the peer declined the offer, and `.sourceChanged` that a file was
  ///   written while it was being sent.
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

  /// Sends a scanned resource, and starts a new attempt after each lost connection for as long as the session
  /// reconnects to the peer.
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

  /// Makes one attempt to send scanned resources in one offer, and returns once each outcome has been passed
  /// to `report`. A thrown error applies to every resource that was not reported.
  ///
  /// A resource that `travelsAlone` must be the only one. Undelivered resources may be offered again in any
  /// grouping.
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
      } catch  where items.unsettledCount == 0 {
        // Every item's outcome has been reported, so the error adds nothing.
      }
    }
  }

  /// Opens a channel on which this sender and the receiver `peer` exchange steering notes. The call does not
  /// wait for an answer. Returns nil if the peer's version does not support steering.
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

  /// The resources that peers offer. The stream ends when the session closes or the reading task is
  /// cancelled.
  ///
  /// Up to 256 offers are queued until they are read. Each goes to one reader, so a later loop continues
  /// where an earlier loop stopped. An interrupted transfer makes `accept` throw, and then arrives as a new
  /// offer with the same ID.
  public var offers: AsyncStream<ResourceOffer> {
    offers(steering: attachment(OfferQueue.init).accepted.answer)
  }

  /// Returns the stream of incoming offers, and runs `steering` for each steering channel that a peer opens.
  /// The channel is closed when `steering` returns.
  package func offers(steering: @escaping @Sendable (SteeringChannel) async -> Void) -> AsyncStream<
    ResourceOffer
  > {
    attachment(OfferQueue.init).offers(on: resourceChannels, steering: steering)
  }
}
