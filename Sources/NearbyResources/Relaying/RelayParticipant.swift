import Nearby
import NearbyPlatform
import NearbyWire

/// A receiver's part in a relay. It fetches from the fellow that the sender introduces, and serves the fellow
/// that the sender tells it to serve.
///
/// `Receiver` runs it alongside one attempt. A fault of a fellow never fails the transfer: it is reported to
/// the sender, which names another source.
struct RelayParticipant: Sendable {
  /// The staged content that can be served to a fellow, or nil if this receiver serves no fellow.
  private let stock: RelayStock?
  private let offer: OfferConversation
  private let orders: RelayOrders
  private let options: ReceiveOptions
  private let transfer: Transfer

  /// Creates a participant, or returns nil unless the sender has proposed relaying and `options` allow it.
  init?(in offer: OfferConversation, into inbox: Directory, options: ReceiveOptions, transfer: Transfer) {
    guard options.relays, let orders = offer.relayOrders else { return nil }
    self.offer = offer
    self.orders = orders
    self.options = options
    self.transfer = transfer
    // An inbox on a network file system serves no fellow. Reading it back costs as much as the relay saves,
    // and closing a file after reading could consume the error of an earlier write.
    stock = inbox.isRemote ? nil : RelayStock(offer.manifest)
  }

  private var sender: any RecordChannel { offer.channel.links.first.records }

  /// Agrees to relay, and follows the sender's instructions while `body` runs. No progress may have been
  /// reported yet, because the protocol requires `ready` before the first `progress`.
  func takingPart<Result>(in body: (RelayStock?) async throws -> Result) async throws -> Result {
    setSenderRole(for: orders.source.value)
    await orders.send(.ready(passesOn: stock != nil))
    return try await alongside {
      try await race(
        { try await orders.source.following(useSource) }, { try await orders.grant.following(serveFellow) })
    } do: {
      try await body(stock)
    }
  }

  /// Sets how much the scheduler requests from the sender, given the `source` that the sender has named. The
  /// sender keeps the role of sole source until this receiver learns of a fellow.
  private func setSenderRole(for source: RelayOrders.Source) {
    offer.sources.changeSenderRole { role in
      guard source == .sender else { return .standingBy }
      return role == .sole ? .sole : .replaceable
    }
  }

  /// Switches to `source`. For a fellow, it connects, adds the fellow as a source, and reports any fault to
  /// the sender. After a fault the sender stays on standby, because it answers by naming another source.
  @Sendable private func useSource(_ source: RelayOrders.Source) async {
    setSenderRole(for: source)
    guard case .fellow(let hop, let id, let joinDetails) = source else { return }
    let side: SideChannels? = options.admitsFellow(id) ? sender.makeSideChannels() : nil
    defer { side?.close() }
    let endpoints: [Endpoint] = sender.permitted(joinDetails.endpoints)
    // A slow connection attempt does not stall the transfer, because the sender detects the lack of progress.
    guard let (peer, records) = try? await side?.open(to: id, at: endpoints, key: joinDetails.joinKey) else {
      await report(.lost, on: hop)
      return
    }
    let link = LinkChannel(records, number: 0, peer: peer)
    let ending = Watched<RelayFault?>(nil)
    records.ring(offer.channel.links.bell)
    // The offer may keep this closure forever, so capturing `self`, which holds the offer, would be a retain
    // cycle.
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
    if !Task.isCancelled { await orders.send(.fault(hop: hop, fault)) }
  }

  /// Serves the fellow that `grant` names, if there is one. If this receiver cannot or may not serve it, the
  /// sender gets the join key 0 as a refusal. Each grant gets its own session, which admits only that device,
  /// for one channel.
  @Sendable private func serveFellow(_ grant: RelayOrders.Grant?) async {
    guard let grant else { return }
    offer.sources.changeSenderRole { $0 == .sole ? .replaceable : $0 }
    guard let stock, options.admitsFellow(grant.fellow), let side = sender.makeSideChannels()
    else {
      await orders.send(.entry(hop: grant.hop, joinKey: 0))
      return
    }
    side.admit(grant.fellow)
    stock.setHasFellow(true)
    defer {
      stock.setHasFellow(false)
      side.close()
    }
    await orders.send(.entry(hop: grant.hop, joinKey: side.key))
    guard let (peer, records) = await side.next() else { return }
    side.stopAdmitting(peer.id)
    let server = FellowServer(
      link: LinkChannel(records, number: 0, peer: peer), stock: stock, totalBytes: offer.manifest.totalBytes,
      options: options.passingOn, transfer: transfer)
    // An error is ignored, because the fellow reports the fault to the sender itself.
    try? await race({ try await server.run() }, { try await options.waitUntilBarred(peer.id) })
  }
}

extension Watched where Value: Equatable {
  /// Runs `body` with the current value. Whenever the value changes, `body` is cancelled and run again with
  /// the new value.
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
