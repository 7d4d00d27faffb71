import Nearby
import NearbyPlatform
import NearbyWire

/// The channels that join the two sides of one transfer. The conversation lasts while any of them does.
///
/// It begins as the one channel that the offer came on. After `spread`, there is one for each link.
final class LinkSet: Sendable {
  typealias Received = (message: ResourceMessage, record: Buffer)

  private struct State {
    var open: [LinkChannel]
    var count: Int = 1
    var numbering = MessageNumbering()
    var isSpread: Bool = false
    var isClosed: Bool = false
    var finder: LinkFinder?
    var search: Task<Void, any Error>?
    /// Why the first channel ended, which is also why the transfer does if no other is left.
    var ending: NearbyError?
  }

  let first: LinkChannel
  /// Rung when a link has something to read, or joins.
  let bell = Bell()
  private let peer: Peer
  private let state: Watched<State>
  /// How many numbered messages some link has taken.
  private let written = Watched<Int>(0)
  private let theirs = Watched<LinkDirections?>(nil)

  init(_ records: any RecordChannel, peer: Peer) {
    self.peer = peer
    first = LinkChannel(records, number: 0, peer: peer)
    state = Watched(State(open: [first]))
    records.ring(bell)
  }

  deinit { close() }

  var open: [LinkChannel] { state.value.open }
  /// Whether there has ever been more than one.
  var hasBranched: Bool { state.value.count > 1 }
  var usesOnlyBest: Bool { state.value.finder?.wantsOnlyBest == true || theirs.value?.wantsOnlyBest == true }

  /// Waits for a link that is newer than `link`.
  func link(after link: LinkChannel) async throws -> LinkChannel {
    try await state.first { $0.open.first { $0.number > link.number } }
  }

  // MARK: Joining and leaving

  /// Begins to look for further links, as the peer does once it hears of that.
  func spread() {
    guard !state.value.isSpread, !state.value.isClosed, let finder = first.records.makeLinkFinder() else {
      return
    }
    state.update { state in
      state.isSpread = true
      state.finder = finder
      state.search = Task { [weak self, theirs] in
        try await finder.run(hearing: theirs) { [weak self] in
          try await self?.send(.links($0))
        } found: { [weak self] in
          self?.add($0)
        }
      }
    }
  }

  func add(_ records: any RecordChannel) {
    records.ring(bell)
    let isAdded: Bool = state.update { state in
      guard !state.isClosed, !state.open.isEmpty, state.open.count < EngineLimits.links else { return false }
      let link = LinkChannel(records, number: state.count, peer: peer)
      for (number, message) in state.numbering.latest { enqueue(message, as: number, on: link) }
      state.open.append(link)
      state.count += 1
      state.isSpread = true
      return true
    }
    if isAdded { bell.ring() } else { records.close() }
  }

  /// Gives every link time to take the messages that the quickest has taken, since that one may be dead.
  func waitUntilSent() async {
    guard hasBranched else { return }
    let links: [LinkChannel] = open
    _ = await Task {
      try await within(EngineLimits.lastWordTime) {
        for link in links { try await link.outbox.waitUntilIdle() }
      }
    }.result
  }

  func close() {
    let last: State = state.update { state in
      defer {
        state.isClosed = true
        state.search = nil
      }
      return state
    }
    guard !last.isClosed else { return }
    last.search?.cancel()
    for link in last.open {
      if last.count > 1 { link.records.dropConnectionIfSilent() }
      link.close()
    }
    last.finder?.close()
  }

  /// Returns what to throw to the link's reader.
  private func lose(_ link: LinkChannel, to error: NearbyError) -> any Error {
    let (isLast, ending): (Bool, NearbyError?) = state.update { state in
      if link === first { state.ending = state.ending ?? error }
      // The last stays, so that every later read is told the same.
      let isLast: Bool = state.open.allSatisfy { $0 === link }
      if !isLast { state.open.removeAll { $0 === link } }
      return (isLast, state.ending)
    }
    if isLast { return ending ?? error }
    link.close()
    return LinkChannel.Lost()
  }

  // MARK: Talking

  /// Sends a message that belongs to no request or answer.
  func send(_ message: ResourceMessage) async throws {
    let bytes: [UInt8] = message.bytes
    guard state.value.isSpread else { return try await first.records.write(Buffer(copying: bytes)) }
    let number: Int = state.update { state in
      let number: Int = state.numbering.send(bytes)
      for link in state.open { enqueue(bytes, as: number, on: link) }
      return number
    }
    try await written.wait { $0 > number }
  }

  /// The next message that `link` has brought, if any. It does not wait.
  func poll(_ link: LinkChannel) async throws -> Received? {
    while link.records.isReadable {
      let record: Buffer = try await read(link)
      var message: ResourceMessage = try record.withBytes { try ResourceMessage($0) }
      if case .numbered(let number, let bytes) = message {
        switch state.update({ $0.numbering.hear(number) }) {
        case .repeated: continue
        case .early: throw lose(link, to: NearbyError(.interrupted, "messages from \(peer) were lost"))
        case .new: message = try bytes.withUnsafeBytes { try ResourceMessage(numbered: $0) }
        }
      }
      if case .links(let directions) = message { theirs.set(directions) }
      return (message, record)
    }
    return nil
  }

  private func read(_ link: LinkChannel) async throws -> Buffer {
    do {
      if let record = try await link.records.read() { return record }
    } catch let error as NearbyError where error.code == .connectionLost {
      throw lose(link, to: error)
    }
    throw lose(link, to: NearbyError(.interrupted, "\(peer) stopped the transfer"))
  }

  private func enqueue(_ message: [UInt8], as number: Int, on link: LinkChannel) {
    let noteWritten: @Sendable () -> Void = { [written] in written.update { $0 = max($0, number + 1) } }
    let isQueued: Bool = link.outbox.add {
      // If the channel refuses, its reader learns why.
      try? await link.send(.numbered(number, message))
      noteWritten()
    }
    guard !isQueued else { return }
    link.close()
    noteWritten()
  }
}
