import FerryHome
import Nearby
import NearbyPlatform
import NearbyResources

extension Outbox {
  package static func open(for service: Service) async throws -> Outbox {
    let sender: OutboxSender = OutboxSender(
      store: service.home.store, resolver: service.resolver, connections: service.connections,
      transfers: service.transfers, makeTransfer: service.transfer, report: service.events.report)
    return try await onBlockingThreads { [home = service.home] in
      try Outbox(home.settings, devices: home.store.devices, sender: sender)
    }
  }
}

/// All that the outbox needs of the rest of the service.
struct OutboxSender: Sendable {
  typealias Results = [(index: Int, result: SendResult)]

  /// Items on their way to one device, which can be withdrawn from the moment that they leave their queue.
  final class Offer: Sendable {
    fileprivate struct Orders {
      /// With the reason, if it is cancelled.
      var withdrawn: [Int: String?] = [:]
      var isPaused: Bool = false
    }

    fileprivate let destination: Destination
    fileprivate let indices: [OutboxPath: Int]
    fileprivate let orders: Watched<Orders> = Watched(Orders())

    fileprivate init(_ items: [OutboxPath], to destination: Destination) {
      self.destination = destination
      indices = Dictionary(uniqueKeysWithValues: zip(items, 0...))
    }
  }

  private static let transfersAtOnce: Int = 12

  let store: Store
  let resolver: Resolver
  let connections: Connections
  let transfers: TransferRegistry
  let makeTransfer: @Sendable (Resource, Destination) -> OutgoingTransfer
  let report: @Sendable (Event) -> Void
  private let offers: Locked<[Offer]> = Locked([])

  var devices: AsyncStream<[Device]> { store.changes }

  @Sendable func warn(_ message: String) { report(.warning(message)) }

  /// Looks for the device that `--to` names, anew whenever the known devices change, since it may be among them.
  func resolve(_ query: PeerQuery, _ tell: @escaping @Sendable (Addressees.Chosen) -> Void) async {
    @Sendable func wait(because reason: String) {
      tell(.unresolved(reason))
      warn("the outbox waits: \(reason)")
    }
    while !Task.isCancelled {
      let known: [Device] = store.devices
      let search: @Sendable () async throws -> Destination? = {
        do {
          return try await alongside {
            try await Task.sleep(for: KitLimits.longestRetry)
            let suggestion: String = known.suggestion(for: query.description)
            wait(
              because:
                "no device called \"\(query)\" was found.\(suggestion) `ferry peers` lists the nearby ones.")
          } do: {
            try await resolver.resolve(query, timeout: nil)
          }
        } catch  where !Task.isCancelled {
          wait(because: FerryError(error).message)
          try await untilCancelled()
        }
      }
      let found: Destination? = try? await race(search) {
        try await store.known.wait { $0 != known }
        return nil
      }
      if let found { return tell(.destination(found)) }
    }
  }

  /// A device that turns the connection down does so again when it is sent to, where that is reported and kept.
  func waitUntilReachable(_ destination: Destination) async throws {
    try? await connections.waitUntilReachable(destination)
    try Task.checkCancellation()
  }

  func prepare(_ items: [OutboxPath], to destination: Destination) -> Offer {
    let offer: Offer = Offer(items, to: destination)
    offers.withLock { $0.append(offer) }
    return offer
  }

  /// Tells `ended` of each item once. One without a resource has changed since it was queued.
  func send(_ resources: [Resource?], as offer: Offer, ended: @escaping @Sendable (Results) -> Void) async {
    defer { offers.withLock { $0.removeAll { $0 === offer } } }
    let queue: TaskQueue = TaskQueue(width: Self.transfersAtOnce)
    for (index, resource) in resources.enumerated() {
      queue.add { ended([(index, await send(resource, at: index, in: offer))]) }
    }
    try? await queue.stopping { try await queue.waitUntilIdle() }
  }

  func withdraw(_ item: OutboxPath, from destination: Destination, cancellation: String?) {
    for offer in offers(to: destination.device.id) {
      if let index = offer.indices[item] { offer.orders.update { $0.withdrawn[index] = .some(cancellation) } }
    }
  }

  func setPaused(_ isPaused: Bool, _ device: DeviceID) {
    for offer in offers(to: device) { offer.orders.update { $0.isPaused = isPaused } }
  }

  func abandon(_ item: OutboxPath, to destination: Destination, because reason: String, isCancelled: Bool)
    async
  {
    let transfer: TrackedTransfer = transfers.begin(
      .outgoing, name: printable(item.name), peer: destination.device, total: nil)
    await transfer.end(isCancelled ? .cancelled(reason) : .failed(reason))
  }

  private func offers(to device: DeviceID) -> [Offer] {
    offers.withLock { $0.filter { $0.destination.device.id == device } }
  }

  private func send(_ resource: Resource?, at index: Int, in offer: Offer) async -> SendResult {
    guard let resource, let tree = resource.tree else { return .changed }
    do {
      try await offer.orders.wait { !$0.isPaused || $0.withdrawn[index] != nil }
      if offer.orders.value.withdrawn[index] != nil { return .interrupted }
      let transfer: OutgoingTransfer = makeTransfer(resource, offer.destination)
      let receipt: Receipt = try await interruptible(transfer.run) {
        try await offer.orders.wait { $0.withdrawn[index] != nil }
        guard case let reason?? = offer.orders.value.withdrawn[index] else { return CancellationError() }
        transfer.cancel(because: reason)
        try await untilCancelled()
      }
      return SendResult(.success(receipt), of: tree)
    } catch {
      return SendResult(.failure(error), of: tree)
    }
  }
}

extension SendResult {
  fileprivate init(_ result: Result<Receipt, any Error>, of tree: SourceTree) {
    switch result {
    case .success(let receipt):
      // Pipes and sockets hold no bytes, so leaving them out loses nothing.
      guard let left = receipt.skipped.last,
        tree.hasUnreadableItems || receipt.skipped.count > tree.leftOut.count
      else {
        self = .delivered
        return
      }
      self = .held("delivered in part: \"\(left.path)\" was skipped because \(left.reason)")
    case .failure(let error):
      self =
        switch Setback(error) {
        case .refused: .held(FerryError(error).message)
        case .sourceChanged: .changed
        case _ where error is CancellationError: .interrupted
        default: .failed(FerryError(error).message)
        }
    }
  }
}
