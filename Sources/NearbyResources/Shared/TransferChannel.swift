import Nearby
import NearbyPlatform
import NearbyWire
import Synchronization

/// Sends and receives the messages of one attempt, over all of its links.
///
/// `Sender`, `OfferConversation` and `SteeringChannel` each use one. It handles the peer's `hold` and `abort`
/// messages itself, and it sends at most one final message.
final class TransferChannel: Sendable {
  let links: LinkSet
  let peer: Peer
  private let hasEnded = Atomic<Bool>(false)
  /// The peer's latest `hold` message, and the `Transfer` to which its changes are copied.
  private let peerHold = Locked<(reason: HoldReason, transfer: Transfer?)>((.running, nil))

  init(_ records: any RecordChannel, peer: Peer) {
    links = LinkSet(records, peer: peer)
    self.peer = peer
  }

  /// Whether this side has ended the conversation, or the peer has ended it with an `abort` message.
  var isOver: Bool { hasEnded.load(ordering: .relaxed) }
  var isPausedByPeer: Bool { peerHold.withLock { $0.reason == .paused } }

  func send(_ message: ResourceMessage) async throws { try await links.send(message) }

  /// Waits for the next message on any link. Throws if the peer sends `abort`, or if the last link ends.
  func receive() async throws -> (message: ResourceMessage, link: LinkChannel) {
    try await links.bell.wait {
      for link in links.open {
        do {
          if let (message, _) = try await poll(link) { return (message, link) }
        } catch is LinkChannel.Lost {}
      }
      return nil
    }
  }

  /// Returns the next message on `link`, or nil without waiting. Throws `LinkChannel.Lost` if only that link
  /// has ended, and the peer's error if the peer sent `abort`.
  func poll(_ link: LinkChannel) async throws -> LinkSet.Received? {
    while let received = try await links.poll(link) {
      switch received.message {
      case .ignored: continue
      case .hold(let reason): changePeerHold { $0.reason = reason }
      case .abort(let code, let reason):
        hasEnded.store(true, ordering: .relaxed)
        throw error(code, reason: reason)
      default: return received
      }
    }
    return nil
  }

  /// Returns the error for a code and reason that the peer sent. The message starts with the peer's name.
  func error(_ code: AbortCode, reason: String) -> NearbyError {
    NearbyError(
      TransferFailure.codes[code] ?? .protocolViolation, "\(printable(peer.name)): \(printable(reason))")
  }

  /// Runs `body`. Meanwhile, each pause and resume of `transfer` is sent to the peer, and the peer's pauses
  /// are copied to `transfer.peerHold`.
  func sharingPauses<Result>(of transfer: Transfer, _ body: () async throws -> Result) async rethrows
    -> Result
  {
    changePeerHold { $0.transfer = transfer }
    defer {
      changePeerHold { $0.transfer = nil }
      transfer.peerHold.set(.running)
    }
    return try await alongside {
      for isPaused in sequence(first: true, next: { !$0 }) {
        try await transfer.wait(untilPaused: isPaused)
        try await self.send(.hold(isPaused ? .paused : .running))
      }
    } do: {
      try await body()
    }
  }

  /// Sends `message` even if the current task is cancelled. The message is silently lost if the channel is
  /// closed, or stays full for a few seconds.
  func sendEvenIfCancelled(_ message: ResourceMessage) async {
    _ = await Task { try await within(EngineLimits.lastWordTime) { try await self.send(message) } }.result
  }

  /// Sends `message` as the final message, even from a cancelled task, and closes all links. Nothing is sent
  /// if the conversation has already ended.
  func finish(with message: ResourceMessage?) async {
    defer { links.close() }
    guard !hasEnded.exchange(true, ordering: .relaxed), let message else { return }
    await sendEvenIfCancelled(message)
    await links.waitUntilSent()
  }

  /// Ends the conversation with an `abort` message that describes `error`, and returns the error that the
  /// caller should throw. Nothing is sent if the conversation has already ended, or if the protocol has no
  /// code for the error, as for a lost connection.
  func fail(_ error: any Error) async -> any Error {
    let failure = TransferFailure(error, peer: peer)
    await finish(with: failure.abortCode.map { .abort($0, reason: failure.reasonForPeer) })
    return error is CancellationError ? error : failure.error
  }

  private func changePeerHold(_ change: (inout (reason: HoldReason, transfer: Transfer?)) -> Void) {
    peerHold.withLock { hold in
      change(&hold)
      hold.transfer?.peerHold.set(hold.reason)
    }
  }
}
