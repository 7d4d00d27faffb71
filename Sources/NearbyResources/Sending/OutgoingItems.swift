import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The sender's state for the items of one attempt: where each item lies in the content, and whether it is
/// pending, delivered or failed. The tasks of one `Sender` share it.
///
/// Each item's outcome is reported at most once. This type also hides the shorter wire form of an offer with
/// one item, in which `receipt` replaces the verdict and `abort` replaces `drop`.
final class OutgoingItems: Sendable {
  private struct State {
    /// The reason for each item that has failed on either side, by item number.
    var failures: [Int: TransferFailure] = [:]
    /// The items whose outcome has not been reported yet.
    var pending: Set<Int>
    /// The items that the sender has confirmed as unchanged, by ending an answer or by sending relay digests.
    /// The receiver may be committing them.
    var confirmed: Set<Int> = []
    var isAccepted: Bool = false
    /// The number of bytes that the receiver last reported for the item in flight. It is the only source of a
    /// stream's size.
    var heldBytes: Int64 = 0
    var lastEnding: ItemEvent<Receipt>?
  }

  let manifest: Manifest
  /// The scanned tree of each item. The array is empty if the offer is a stream or a text.
  let trees: [SourceTree]
  let stream: StreamSource?
  private let resources: [Resource]
  private let numbers: [ResourceID: Int]
  private let report: ItemListener<Receipt>
  private let state: Locked<State>
  /// The bell that rings whenever an item fails.
  private let failureBell = Bell()

  init(_ resources: [Resource], report: @escaping ItemListener<Receipt>) throws {
    self.resources = resources
    self.report = report
    trees = resources.compactMap(\.tree)
    stream = resources.first?.stream
    numbers = Dictionary(zip(resources.map(\.id), 0...)) { first, _ in first }
    state = Locked(State(pending: Set(resources.indices)))
    guard numbers.count == resources.count else {
      throw NearbyError(.invalidArgument, "each item of an offer needs an ID of its own")
    }
    manifest = try Self.makeManifest(resources)
  }

  // MARK: The wire's two forms

  private var isAlone: Bool { resources.count == 1 }

  /// The exclude rules of an update. It is nil for an update that has none, and for any other offer. An
  /// update is always the only item of its offer.
  var rules: SourceRules? { trees.first?.rules }

  /// Passes the messages of the offer to `send`: the header, the manifest, and the items' IDs if there are
  /// several.
  func offer(through send: (ResourceMessage) async throws -> Void) async throws {
    let identities: [ItemIdentity] = resources.map { ItemIdentity(id: $0.id.value, fingerprint: $0.version) }
    let label: ItemIdentity =
      isAlone
      ? identities[0]
      : ItemIdentity(id: contentDigest(identities.flatMap(\.id.bigEndianBytes)), fingerprint: 0)
    let kind: OfferHeader.Kind = isAlone ? resources[0].offerKind : .items
    var header = OfferHeader(
      id: label.id, fingerprint: label.fingerprint, kind: kind, entryCount: manifest.count)
    header.hasRules = rules != nil
    try await send(.offer(header))
    for page in manifest.pages { try await send(.entries(page)) }
    guard !isAlone else { return }
    for page in identities.batches(of: ResourceLimits.pageBytes / ItemIdentity.size) {
      try await send(.items(page))
    }
  }

  /// Returns a `drop` message for each of the given items that has failed. If the offer's only item has
  /// failed, it throws `AllItemsFailed` instead, so that the caller sends `abort`.
  func drops(among numbers: [Int]) throws -> [ResourceMessage] {
    if isAlone { try checkWanted() }
    return state.withLock { state in numbers.compactMap { state.failures[$0]?.dropping($0) } }
  }

  /// Waits for the receiver's next message, applies it to the items' state, and returns it.
  func receive(on channel: TransferChannel) async throws -> (message: ResourceMessage, link: LinkChannel) {
    do {
      let (message, link): (ResourceMessage, LinkChannel) = try await channel.receive()
      switch message {
      case .progress(let bytes) where isAlone: try handle(.itemProgress(item: 0, bytes), on: channel)
      case .receipt(let report) where isAlone:
        try handle(.verdicts([ItemVerdict(0, .delivered(report))]), on: channel)
      default: try handle(message, on: channel)
      }
      return (message, link)
    } catch  where isAlone && channel.isOver {
      fail(0, because: TransferFailure(error))
      throw AllItemsFailed(failure: TransferFailure(error))
    }
  }

  /// Returns the manifest of an offer of `resources`. Throws if they cannot share one offer.
  private static func makeManifest(_ resources: [Resource]) throws -> Manifest {
    if resources.count == 1, let own = try resources[0].tree?.manifest ?? resources[0].stream?.makeManifest()
    {
      return own
    }
    guard !resources.isEmpty, !resources.contains(where: \.travelsAlone) else {
      throw NearbyError(.invalidArgument, "an offer takes one scanned item, or several that can share it")
    }
    guard resources.count <= ResourceLimits.items else {
      throw NearbyError(.limitExceeded, "an offer may hold \(ResourceLimits.items) items")
    }
    var manifest = Manifest(listsItems: true)
    do {
      for tree in resources.compactMap(\.tree) { try manifest.append(contentsOf: tree.manifest) }
    } catch {
      throw NearbyError(.limitExceeded, "\(error)")
    }
    return manifest
  }

  // MARK: The content

  /// The size of all items in bytes, or nil for a stream.
  var totalBytes: Int64? { stream == nil ? manifest.totalBytes : resources[0].totalBytes }

  /// Returns the number of the item that contains the byte at `offset` in the offer's content.
  func number(at offset: Int64) -> Int {
    var range: Range<Int> = resources.indices
    while range.count > 1 {
      let middle: Int = range.lowerBound + range.count / 2
      range = content(of: middle).lowerBound <= offset ? middle..<range.upperBound : range.lowerBound..<middle
    }
    return range.lowerBound
  }

  /// Returns the byte range that an item occupies in the offer's content.
  func content(of number: Int) -> Range<Int64> {
    let start: Int64 = number == 0 ? 0 : manifest.content(of: manifest.roots[number]).lowerBound
    return start..<start + (stream == nil ? trees[number].manifest.totalBytes : 0)
  }

  // MARK: How each item ends

  /// The number of items whose outcome has not been reported yet.
  var unsettledCount: Int { state.withLock { $0.pending.count } }
  /// Whether every item whose outcome is still unreported has failed, so that nothing is left to send.
  var haveAllFailed: Bool {
    state.withLock { state in state.pending.allSatisfy { state.failures[$0] != nil } }
  }
  var hasFailures: Bool { state.withLock { !$0.failures.isEmpty } }

  /// The outcome of the item that ended last, or nil while any item is pending.
  var outcome: Result<Receipt, NearbyError>? {
    switch state.withLock({ $0.pending.isEmpty ? $0.lastEnding : nil }) {
    case .delivered(_, let receipt): .success(receipt)
    case .failed(_, let error): .failure(error)
    default: nil
    }
  }

  func failure(of number: Int) -> TransferFailure? { state.withLock { $0.failures[number] } }

  /// Marks an item as failed, without reporting it yet. If the item has already failed, its first reason is
  /// kept.
  func fail(_ number: Int, because failure: TransferFailure) {
    state.withLock { $0.failures[number] = $0.failures[number] ?? failure }
    failureBell.ring()
  }

  /// Waits until the item that contains the byte at `offset` has failed.
  func waitUntilFailed(at offset: Int64) async throws {
    _ = try await failureBell.wait { failure(of: number(at: offset)) }
  }

  /// Records that the sender has confirmed those of these items that have not failed as unchanged, so that
  /// the receiver may commit them. Returns false if any of them has failed.
  @discardableResult
  func vouch(for numbers: [Int]) -> Bool {
    state.withLock { state in
      let intact: [Int] = numbers.filter { state.failures[$0] == nil }
      state.confirmed.formUnion(intact)
      return intact.count == numbers.count
    }
  }

  /// Marks the withdrawn items as failed, and returns their numbers.
  ///
  /// An item is reported at once if the offer is not accepted yet, or if it is cancelled and the receiver
  /// cannot have all of it. The user then waits neither for consent nor for the end of a pause. Any other
  /// item waits for its verdict, because only the receiver knows whether it is being committed.
  func withdraw(_ withdrawals: [Transfer.Withdrawal]) -> [Int] {
    var withdrawn: [Int] = []
    var reportable: [Int] = []
    for withdrawal in withdrawals {
      guard let number = numbers[withdrawal.item] else { continue }
      fail(number, because: TransferFailure(withdrawal.error))
      withdrawn.append(number)
      // The receiver can commit an empty item without a request. A postponed item must not be offered again
      // before the receiver has released it.
      let needsVerdict: Bool = content(of: number).isEmpty || withdrawal.error.code != .cancelled
      let awaitsVerdict: Bool = state.withLock {
        $0.isAccepted && (needsVerdict || $0.confirmed.contains(number))
      }
      if !awaitsVerdict { reportable.append(number) }
    }
    settleFailed(reportable)
    return withdrawn
  }

  /// Throws `AllItemsFailed` if an item has failed and no pending item can still be delivered.
  func checkWanted() throws {
    let failures: [TransferFailure] = haveAllFailed ? state.withLock { Array($0.failures.values) } : []
    // One `abort` message applies to every item, so its code must not make the receiver discard a postponed
    // item.
    guard let failure = failures.first(where: { !$0.discardsPartial }) ?? failures.first else { return }
    throw AllItemsFailed(failure: failure)
  }

  /// Reports the failed items that have no verdict yet. If `numbers` is given, only those items are
  /// considered.
  func settleFailed(_ numbers: [Int]? = nil) {
    reportEndings(
      (numbers ?? Array(resources.indices)).compactMap { number in
        failure(of: number).map { (number, .failed(resources[number].id, $0.error)) }
      })
  }

  /// Applies a message from the receiver to the items' state. Any message means that the offer was accepted.
  private func handle(_ message: ResourceMessage, on channel: TransferChannel) throws {
    state.withLock { $0.isAccepted = true }
    switch message {
    case .drop(let number, let code, let reason):
      fail(try checked(number), because: TransferFailure(channel.error(code, reason: reason)))
    case .itemProgress(let number, let bytes):
      let item: Resource = resources[try checked(number)]
      state.withLock { $0.heldBytes = bytes }
      guard state.withLock({ $0.pending.contains(number) }) else { return }
      report([.progress(item.id, bytes: min(bytes, item.totalBytes ?? .max))])
    case .verdicts(let verdicts):
      for verdict in verdicts { _ = try checked(verdict.number) }
      reportEndings(verdicts.map { ($0.number, event(for: $0, on: channel)) })
    default:
      break
    }
  }

  private func event(for verdict: ItemVerdict, on channel: TransferChannel) -> ItemEvent<Receipt> {
    let item: Resource = resources[verdict.number]
    switch verdict.outcome {
    case .delivered(let report):
      let bytes: Int64 = item.totalBytes ?? state.withLock { $0.heldBytes }
      return .delivered(item.id, Receipt(report, bytes: bytes, leftOut: item.leftOut))
    case .failed(let code, let reason):
      return .failed(item.id, failure(of: verdict.number)?.error ?? channel.error(code, reason: reason))
    }
  }

  /// Reports each outcome to the listener, unless an outcome was already reported for its item.
  private func reportEndings(_ endings: [(number: Int, event: ItemEvent<Receipt>)]) {
    let events: [ItemEvent<Receipt>] = state.withLock { state in
      let fresh: [ItemEvent<Receipt>] = endings.filter { state.pending.remove($0.number) != nil }.map(
        \.event)
      state.lastEnding = fresh.last ?? state.lastEnding
      return fresh
    }
    if !events.isEmpty { report(events) }
  }

  /// Returns an item number that the receiver sent, or throws if the offer has no such item.
  private func checked(_ number: Int) throws -> Int {
    guard resources.indices.contains(number) else {
      throw WireError("an item was named that was not offered")
    }
    return number
  }
}
