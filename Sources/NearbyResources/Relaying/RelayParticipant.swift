import Nearby
import NearbyPlatform
import NearbyWire

/// A receiver's part in a relay: it draws on the fellow that the sender names, and serves the one with the grant.
struct RelayParticipant: Sendable {
  /// Nil if this receiver passes nothing on.
  private let stock: RelayStock?
  private let offer: OfferConversation
  private let orders: RelayOrders
  private let options: ReceiveOptions
  private let transfer: Transfer

  /// Nil unless both sides want it.
  init?(in offer: OfferConversation, into inbox: Directory, options: ReceiveOptions, transfer: Transfer) {
    guard options.relays, let orders = offer.relayOrders else { return nil }
    self.offer = offer
    self.orders = orders
    self.options = options
    self.transfer = transfer
    // There a read costs as much as the upload saves, and its `close` may be handed the error of a write.
    stock = inbox.isRemote ? nil : RelayStock(offer.manifest)
  }

  private var sender: any RecordChannel { offer.channel.links.first.records }

  /// `body` must not have reported progress yet.
  func takingPart<Result>(in body: (RelayStock?) async throws -> Result) async throws -> Result {
    setSenderRole(for: orders.source.value)
    await orders.tell(.ready(passesOn: stock != nil))
    return try await alongside {
      try await race(
        { try await orders.source.following(draw) }, { try await orders.grant.following(honour) })
    } do: {
      try await body(stock)
    }
  }

  /// The sender stays the sole source until this receiver has heard of a fellow.
  private func setSenderRole(for source: RelayOrders.Source) {
    offer.sources.changeSenderRole { source != .sender ? .standingBy : $0 == .sole ? .sole : .replaceable }
  }

  /// After a fault the sender goes on standing by, since it answers with another source.
  @Sendable private func draw(on source: RelayOrders.Source) async {
    setSenderRole(for: source)
    guard case .fellow(let hop, let id, let joinDetails) = source else { return }
    let side: SideChannels? = options.admitsFellow(id) ? sender.makeSideChannels() : nil
    defer { side?.close() }
    let endpoints: [Endpoint] = sender.permitted(joinDetails.endpoints)
    // The sender does not wait for this to time out: it sees that nothing arrives.
    guard let (peer, records) = try? await side?.open(to: id, at: endpoints, key: joinDetails.joinKey) else {
      return await report(.lost, on: hop)
    }
    let link = LinkChannel(records, number: 0, peer: peer)
    let ending = Watched<RelayFault?>(nil)
    records.ring(offer.channel.links.bell)
    // The offer may keep this for good, so it must not hold `self`, which holds the offer.
    offer.sources.add { [orders] in FellowSource(link, orders: orders, ending: ending) }
    defer {
      ending.update { $0 = $0 ?? .lost }
      offer.channel.links.bell.ring()
    }
    let fault: RelayFault? = try? await race(
      { try await ending.first { $0 } },
      {
        try await options.waitUntilBarred(id)
        return RelayFault.lost
      })
    guard let fault else { return }
    if fault == .wrong { transfer.carriers.note(fault, of: peer) }
    await report(fault, on: hop)
  }

  private func report(_ fault: RelayFault, on hop: Int) async {
    if !Task.isCancelled { await orders.tell(.fault(hop: hop, fault)) }
  }

  /// Each grant has a session of its own, which admits one key for one channel.
  @Sendable private func honour(_ grant: RelayOrders.Grant?) async {
    guard let grant else { return }
    offer.sources.changeSenderRole { $0 == .sole ? .replaceable : $0 }
    guard let stock, options.admitsFellow(grant.fellow), let side = sender.makeSideChannels()
    else { return await orders.tell(.entry(hop: grant.hop, joinKey: 0)) }
    side.admit(grant.fellow)
    stock.setHasFellow(true)
    defer {
      stock.setHasFellow(false)
      side.close()
    }
    await orders.tell(.entry(hop: grant.hop, joinKey: side.key))
    guard let (peer, records) = await side.next() else { return }
    side.stopAdmitting(peer.id)
    let server = FellowServer(
      link: LinkChannel(records, number: 0, peer: peer), stock: stock, totalBytes: offer.manifest.totalBytes,
      options: options.passingOn, transfer: transfer)
    // A fellow that is sent away tells the sender itself.
    try? await race({ try await server.run() }, { try await options.waitUntilBarred(peer.id) })
  }
}

extension Watched where Value: Equatable {
  /// Runs `body` for the present value until that changes, then for the next, and so on.
  fileprivate func following(_ body: @escaping @Sendable (Value) async -> Void) async throws {
    while true {
      let current: Value = value
      try await alongside {
        await body(current)
      } do: {
        try await wait { $0 != current }
      }
    }
  }
}
