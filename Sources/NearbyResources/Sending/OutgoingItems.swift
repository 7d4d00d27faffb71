import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// The items of one attempt at the sender: where each lies in the content, and how far it has come.
///
/// Each item is reported as delivered or failed at most once. Only this type knows that an offer of one item has a
/// shorter form on the wire, in which the receipt stands for the item's verdict and an abort for its drop.
final class OutgoingItems: Sendable {
  private struct State {
    /// Why each item was given up, by either side.
    var failures: [Int: TransferFailure] = [:]
    var unsettled: Set<Int>
    /// Those for which a request has been answered in full. The receiver may be committing them.
    var vouched: Set<Int> = []
    var isAccepted: Bool = false
    /// What the receiver holds of the item in flight. It is all that is known of a stream's size.
    var heldBytes: Int64 = 0
    var lastEnding: ItemEvent<Receipt>?
  }

  let manifest: Manifest
  /// One for each item, or none if the item is a stream.
  let trees: [SourceTree]
  let stream: StreamSource?
  private let resources: [Resource]
  private let numbers: [ResourceID: Int]
  private let report: ItemListener<Receipt>
  private let state: Locked<State>
  private let drops = Bell()

  init(_ resources: [Resource], report: @escaping ItemListener<Receipt>) throws {
    self.resources = resources
    self.report = report
    trees = resources.compactMap(\.tree)
    stream = resources.first?.stream
    numbers = Dictionary(zip(resources.map(\.id), 0...)) { first, _ in first }
    state = Locked(State(unsettled: Set(resources.indices)))
    guard numbers.count == resources.count else {
      throw NearbyError(.invalidArgument, "each item of an offer needs an ID of its own")
    }
    manifest = try Self.list(resources)
  }

  // MARK: The wire's two forms

  private var isAlone: Bool { resources.count == 1 }

  /// Only an update has them, and it travels alone.
  var rules: SourceRules? { trees.first?.rules }

  /// The messages that make the offer.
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

  /// What tells the receiver which of these items were given up. Throws if that takes an abort.
  func drops(among numbers: [Int]) throws -> [ResourceMessage] {
    if isAlone { try checkWanted() }
    return state.withLock { state in numbers.compactMap { state.failures[$0]?.dropping($0) } }
  }

  /// Takes in what the receiver says next, and returns it.
  func receive(on channel: TransferChannel) async throws -> (message: ResourceMessage, link: LinkChannel) {
    do {
      let (message, link): (ResourceMessage, LinkChannel) = try await channel.receive()
      switch message {
      case .progress(let bytes) where isAlone: try hear(.itemProgress(item: 0, bytes), on: channel)
      case .receipt(let report) where isAlone:
        try hear(.verdicts([ItemVerdict(0, .delivered(report))]), on: channel)
      default: try hear(message, on: channel)
      }
      return (message, link)
    } catch  where isAlone && channel.isOver {
      drop(0, because: TransferFailure(error))
      throw Abandoned(failure: TransferFailure(error))
    }
  }

  private static func list(_ resources: [Resource]) throws -> Manifest {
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

  /// Nil for a stream.
  var totalBytes: Int64? { stream == nil ? manifest.totalBytes : resources[0].totalBytes }

  /// The item that holds a byte of the content.
  func number(at offset: Int64) -> Int {
    var range: Range<Int> = resources.indices
    while range.count > 1 {
      let middle: Int = range.lowerBound + range.count / 2
      range = content(of: middle).lowerBound <= offset ? middle..<range.upperBound : range.lowerBound..<middle
    }
    return range.lowerBound
  }

  func content(of number: Int) -> Range<Int64> {
    let start: Int64 = number == 0 ? 0 : manifest.content(of: manifest.roots[number]).lowerBound
    return start..<start + (stream == nil ? trees[number].manifest.totalBytes : 0)
  }

  // MARK: How each item ends

  var unsettledCount: Int { state.withLock { $0.unsettled.count } }
  /// Whether every item that is not settled has been given up.
  var isAbandoned: Bool {
    state.withLock { state in state.unsettled.allSatisfy { state.failures[$0] != nil } }
  }
  var hasFailures: Bool { state.withLock { !$0.failures.isEmpty } }

  /// How the last item ended, once all have.
  var outcome: Result<Receipt, NearbyError>? {
    switch state.withLock({ $0.unsettled.isEmpty ? $0.lastEnding : nil }) {
    case .delivered(_, let receipt): .success(receipt)
    case .failed(_, let error): .failure(error)
    default: nil
    }
  }

  func failure(of number: Int) -> TransferFailure? { state.withLock { $0.failures[number] } }

  /// Gives up an item. The first reason counts.
  func drop(_ number: Int, because failure: TransferFailure) {
    state.withLock { $0.failures[number] = $0.failures[number] ?? failure }
    drops.ring()
  }

  func waitUntilDropped(at offset: Int64) async throws {
    _ = try await drops.wait { failure(of: number(at: offset)) }
  }

  /// Notes that the receiver may commit these items. Returns false if any has been given up.
  @discardableResult
  func vouch(for numbers: [Int]) -> Bool {
    state.withLock { state in
      let sound: [Int] = numbers.filter { state.failures[$0] == nil }
      state.vouched.formUnion(sound)
      return sound.count == numbers.count
    }
  }

  /// Gives up items at this side's wish, and returns their numbers.
  ///
  /// Only the receiver knows whether an item is being committed, so its verdict is awaited. But nobody should
  /// wait for consent or for the end of a pause when the item cannot arrive any more.
  func withdraw(_ withdrawals: [Transfer.Withdrawal]) -> [Int] {
    var withdrawn: [Int] = []
    var certain: [Int] = []
    for withdrawal in withdrawals {
      guard let number = numbers[withdrawal.item] else { continue }
      drop(number, because: TransferFailure(withdrawal.error))
      withdrawn.append(number)
      // An empty item needs no answer, and one that is put off must not come again before the receiver has let go.
      let needsVerdict: Bool = content(of: number).isEmpty || withdrawal.error.code != .cancelled
      if !state.withLock({ $0.isAccepted && (needsVerdict || $0.vouched.contains(number)) }) {
        certain.append(number)
      }
    }
    settleDropped(certain)
    return withdrawn
  }

  /// Throws `Abandoned` if items were given up and no other is left.
  func checkWanted() throws {
    let failures: [TransferFailure] = isAbandoned ? state.withLock { Array($0.failures.values) } : []
    // The abort speaks for every item, so it must not discard one that was only put off.
    guard let failure = failures.first(where: { !$0.discardsPartial }) ?? failures.first else { return }
    throw Abandoned(failure: failure)
  }

  /// Reports the items that were given up and have had no verdict: those of `numbers`, or else all.
  func settleDropped(_ numbers: [Int]? = nil) {
    settle(
      (numbers ?? Array(resources.indices)).compactMap { number in
        failure(of: number).map { (number, .failed(resources[number].id, $0.error)) }
      })
  }

  private func hear(_ message: ResourceMessage, on channel: TransferChannel) throws {
    state.withLock { $0.isAccepted = true }
    switch message {
    case .drop(let number, let code, let reason):
      drop(try checked(number), because: TransferFailure(channel.error(code, reason: reason)))
    case .itemProgress(let number, let bytes):
      let item: Resource = resources[try checked(number)]
      state.withLock { $0.heldBytes = bytes }
      guard state.withLock({ $0.unsettled.contains(number) }) else { return }
      report([.progress(item.id, bytes: min(bytes, item.totalBytes ?? .max))])
    case .verdicts(let verdicts):
      for verdict in verdicts { _ = try checked(verdict.number) }
      settle(verdicts.map { ($0.number, event(for: $0, on: channel)) })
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

  /// Reports each ending, unless its item has had one.
  private func settle(_ endings: [(number: Int, event: ItemEvent<Receipt>)]) {
    let events: [ItemEvent<Receipt>] = state.withLock { state in
      let fresh: [ItemEvent<Receipt>] = endings.filter { state.unsettled.remove($0.number) != nil }.map(
        \.event)
      state.lastEnding = fresh.last ?? state.lastEnding
      return fresh
    }
    if !events.isEmpty { report(events) }
  }

  private func checked(_ number: Int) throws -> Int {
    guard resources.indices.contains(number) else {
      throw WireError("an item was named that was not offered")
    }
    return number
  }
}
