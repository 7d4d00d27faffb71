import Nearby
import NearbyPlatform
import NearbyWire

/// The channels between the sender and the receiver of one attempt, one for each connection.
/// `TransferChannel` owns the set, and the attempt lasts while any channel is open.
///
/// The set starts with the channel that carried the offer, and `findMoreLinks` adds others. From then on,
/// each message other than a request or an answer is numbered and sent on every link. The reader uses only
/// the first copy.
final class LinkSet: Sendable {
  /// A decoded message and its raw record, which holds the payload of a `data` message.
  typealias Received = (message: ResourceMessage, record: Buffer)

  private struct State {
    var open: [LinkChannel]
    /// The number of links that have ever been in the set.
    var count: Int = 1
    var numbering = MessageNumbering()
    /// Whether messages are numbered and sent on every link.
    var numbersMessages: Bool = false
    var isClosed: Bool = false
    var finder: LinkFinder?
    var search: Task<Void, any Error>?
    /// The error that ended the first channel. It is also the transfer's error once no other link is left.
    var firstError: NearbyError?
  }

  let first: LinkChannel
  /// The bell that rings when a link becomes readable or joins the set.
  let bell = Bell()
  private let peer: Peer
  private let state: Watched<State>
  /// The number of numbered messages that have been written to at least one link.
  private let written = Watched<Int>(0)
  /// What the peer last said, in a `links` message, about making further connections to it. It is nil before
  /// the first such message.
  private let peerDirections = Watched<LinkDirections?>(nil)

  init(_ records: any RecordChannel, peer: Peer) {
    self.peer = peer
    first = LinkChannel(records, number: 0, peer: peer)
    state = Watched(State(open: [first]))
    records.ring(bell)
  }

  deinit { close() }

  var open: [LinkChannel] { state.value.open }
  /// Whether the set has ever had more than one link.
  var hasHadSeveralLinks: Bool { state.value.count > 1 }
  /// Whether either side has asked that only the fastest link carry content.
  var usesOnlyBest: Bool {
    state.value.finder?.wantsOnlyBest == true || peerDirections.value?.wantsOnlyBest == true
  }

  /// Waits for an open link that joined later than `link`, and returns it.
  func link(after link: LinkChannel) async throws -> LinkChannel {
    try await state.first { $0.open.first { $0.number > link.number } }
  }

  // MARK: Joining and leaving

  /// Starts searching for further links to the peer, which starts its own search when it receives the
  /// resulting `links` message. The call does nothing if the search has begun, the set is closed, or there
  /// can be no other link, as over loopback.
  func findMoreLinks() {
    guard !state.value.numbersMessages, !state.value.isClosed, let finder = first.records.makeLinkFinder()
    else {
      return
    }
    state.update { state in
      state.numbersMessages = true
      state.finder = finder
      state.search = Task { [weak self, peerDirections] in
        try await finder.run(following: peerDirections) { [weak self] in
          try await self?.send(.links($0))
        } found: { [weak self] in
          self?.add($0)
        }
      }
    }
  }

  /// Adds a channel as a new link, or closes the channel if the set is full or closed.
  func add(_ records: any RecordChannel) {
    records.ring(bell)
    let isFurther: Bool = records.path != nil && records.path == first.carrier.path
    let isAdded: Bool = state.update { state in
      guard !state.isClosed, !state.open.isEmpty, state.open.count < EngineLimits.links else { return false }
      let link = LinkChannel(records, number: state.count, peer: peer, isFurther: isFurther)
      // The new link repeats the latest messages, in case the links that carried them are dead.
      for (number, message) in state.numbering.latest { enqueue(message, as: number, on: link) }
      state.open.append(link)
      state.count += 1
      state.numbersMessages = true
      return true
    }
    if isAdded { bell.ring() } else { records.close() }
  }

  /// Waits a limited time until every link has written its queued messages, even if the task is cancelled.
  /// The link that wrote a message first may be dead, so one copy is not enough. The call returns at once if
  /// the set never had several links.
  func waitUntilSent() async {
    guard hasHadSeveralLinks else { return }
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
      if last.count > 1 { link.records.closeConnectionIfSilent() }
      link.close()
    }
    last.finder?.close()
  }

  /// Handles the end of `link`, and returns the error to throw to its reader. The error is `LinkChannel.Lost`
  /// if other links remain, and otherwise the reason why the transfer ends.
  private func lose(_ link: LinkChannel, to error: NearbyError) -> any Error {
    let (isLast, firstError): (Bool, NearbyError?) = state.update { state in
      if link === first { state.firstError = state.firstError ?? error }
      // The last link stays in the set, so that every later read throws the same error.
      let isLast: Bool = state.open.allSatisfy { $0 === link }
      if !isLast { state.open.removeAll { $0 === link } }
      return (isLast, state.firstError)
    }
    if isLast { return firstError ?? error }
    link.close()
    return LinkChannel.Lost()
  }

  // MARK: Sending and receiving

  /// Sends a message that is not part of a request or an answer. With several links, the call returns once
  /// any link has written the message.
  func send(_ message: ResourceMessage) async throws {
    let bytes: [UInt8] = message.bytes
    guard state.value.numbersMessages else {
      try await first.records.write(Buffer(copying: bytes))
      return
    }
    let number: Int = state.update { state in
      let number: Int = state.numbering.send(bytes)
      for link in state.open { enqueue(bytes, as: number, on: link) }
      return number
    }
    try await written.wait { $0 > number }
  }

  /// Returns the next message that has arrived on `link`, or nil without waiting. Repeated copies of numbered
  /// messages are skipped.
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
      if case .links(let directions) = message { peerDirections.set(directions) }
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

  /// Queues a numbered message for `link`, or closes the link if its queue is full.
  private func enqueue(_ message: [UInt8], as number: Int, on link: LinkChannel) {
    let noteWritten: @Sendable () -> Void = { [written] in written.update { $0 = max($0, number + 1) } }
    let isQueued: Bool = link.outbox.add {
      // A write error is ignored, because the link's reader gets the same error.
      try? await link.send(.numbered(number, message))
      noteWritten()
    }
    guard !isQueued else { return }
    link.close()
    noteWritten()
  }
}
