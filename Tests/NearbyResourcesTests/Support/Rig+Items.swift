import Nearby
import NearbyPlatform

@testable import NearbyResources

extension Rig {
  /// How a shared offer ended on each side.
  struct Sharing {
    let sent: Result<Receipt, any Error>
    let accepted: Result<Void, any Error>
    let sender: [ItemEvent<Receipt>]
    let receiver: [ItemEvent<Arrival>]

    /// As if it were one transfer, which succeeds if every item does.
    var attempt: Attempt {
      Attempt(
        receipt: sent.flatMap { receipt in
          sender.failures.values.first.map { .failure($0) } ?? .success(receipt)
        },
        arrival: accepted.map { Arrival(joining: Array(receiver.outcomes.values), failed: []) })
    }
  }

  static func id(_ name: LocalPath) -> ResourceID { ResourceID(derivedFrom: name.bytes) }

  func item(_ path: LocalPath, observer: (any FileObserver)? = nil) throws -> Resource {
    let root = SourceRoot(path: source.appending(path.bytes), followsSymlink: false)
    var resource = Resource(try SourceTree(scanning: [root], observer: observer))
    resource.id = Self.id(path)
    return resource
  }

  func items() throws -> [Resource] {
    try offered.roots.sorted { $0.description < $1.description }.map { try item($0) }
  }

  func share(
    _ items: [Resource], over link: MemoryLink = MemoryLink(), disk: (any FileObserver)? = nil,
    sending: Transfer = Transfer(), receiving: Transfer = Transfer()
  ) async throws -> Sharing {
    let receipts = Locked<[ItemEvent<Receipt>]>([])
    let arrivals = Locked<[ItemEvent<Arrival>]>([])
    let outgoing = try OutgoingItems(items) { events in receipts.withLock { $0 += events } }
    let sender = Sender(outgoing, options: sendOptions, transfer: sending)
    let inbox = try await inbox(observer: disk)
    async let sent = outcome { try await sender.run(on: TransferChannel(link.sender, peer: Self.bob)) }
    let accepted = await outcome {
      try await link.offer().accept(into: inbox, options: options, transfer: receiving) { events in
        arrivals.withLock { $0 += events }
      }
    }
    return Sharing(
      sent: await sent, accepted: accepted, sender: receipts.withLock { $0 },
      receiver: arrivals.withLock { $0 })
  }
}

protocol ItemEventLike {
  associatedtype Outcome: Sendable
  var event: ItemEvent<Outcome> { get }
}

extension ItemEvent: ItemEventLike { var event: Self { self } }

extension Array where Element: ItemEventLike {
  /// In the order of their delivery.
  var delivered: [ResourceID] { compactMap { if case .delivered(let id, _) = $0.event { id } else { nil } } }

  var outcomes: [ResourceID: Element.Outcome] {
    reduce(into: [:]) { if case .delivered(let id, let outcome) = $1.event { $0[id] = outcome } }
  }

  var failures: [ResourceID: NearbyError] {
    reduce(into: [:]) { if case .failed(let id, let error) = $1.event { $0[id] = error } }
  }
}
