import Nearby

extension Session {
  /// Offers a resource and returns once the peer has verified it and flushed it to disk.
  ///
  /// While the session reconnects by itself, so does the transfer. After `.connectionLost`,
  /// `.interrupted`, `.noSpace` or `.storage`, sending the same resource again resumes it.
  /// - Throws: `NearbyError`, or `CancellationError` if the task is cancelled, which also leaves the
  ///   transfer resumable. `.sourceChanged` means that a file was written while it was being sent.
  @discardableResult
  public func send(
    _ resource: Resource, to peer: Peer, options: SendOptions = SendOptions(), transfer: Transfer = Transfer()
  ) async throws -> Receipt {
    let sender: Sender = try await Sender(resource, options: options, transfer: transfer)
    var loss: NearbyError?
    while true {
      let records: any RecordChannel
      do {
        records = try await transfer.unlessCancelled(isWhole: false) {
          try await self.openResourceChannel(to: peer)
        }
      } catch let error as NearbyError where error.code != .cancelled {
        throw loss ?? error
      }
      do {
        return try await sender.run(on: TransferChannel(records, peer: peer))
      } catch let error as NearbyError where error.code == .connectionLost {
        loss = error
      }
    }
  }

  /// The resources that peers offer, until the session closes. Iterate it from one task only.
  ///
  /// A transfer that was cut off comes again as a new offer with the same ID.
  public var offers: AsyncStream<ResourceOffer> {
    AsyncStream(bufferingPolicy: .bufferingOldest(EngineLimits.queuedOffers)) { continuation in
      let reader: Task<Void, Never> = Task {
        // Each is read in its own task, so a long or stalled list holds up no other.
        await withDiscardingTaskGroup { group in
          while let (peer, records) = await nextResourceChannel() {
            group.addTask {
              guard let offer = try? await OfferConversation.read(from: TransferChannel(records, peer: peer))
              else { return }
              continuation.yield(ResourceOffer(incoming: offer))
            }
          }
        }
        continuation.finish()
      }
      continuation.onTermination = { _ in reader.cancel() }
    }
  }
}
