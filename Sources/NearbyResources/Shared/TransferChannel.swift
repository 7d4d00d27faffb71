import Nearby
import NearbyPlatform
import NearbyWire
import Synchronization

/// One transfer's conversation with the peer, in messages rather than records.
final class TransferChannel: Sendable {
  let links: LinkSet
  let peer: Peer
  private let hasEnded = Atomic<Bool>(false)
  /// What the peer last said, and the transfer that shows it.
  private let peerHold = Locked<(reason: HoldReason, transfer: Transfer?)>((.running, nil))

  init(_ records: any RecordChannel, peer: Peer) {
    links = LinkSet(records, peer: peer)
    self.peer = peer
  }

  /// Whether either side has said its last word.
  var isOver: Bool { hasEnded.load(ordering: .relaxed) }
  var isPausedByPeer: Bool { peerHold.withLock { $0.reason == .paused } }

  func send(_ message: ResourceMessage) async throws { try await links.send(message) }

  /// The next message on any link. The peer's abort, or its leaving, is thrown.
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

  /// Like `receive`, but for one link and without waiting. Throws `LinkChannel.Lost` if only that link has ended.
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

  /// The error that the peer has stated.
  func error(_ code: AbortCode, reason: String) -> NearbyError {
    NearbyError(
      TransferFailure.codes[code] ?? .protocolViolation, "\(printable(peer.name)): \(printable(reason))")
  }

  /// Runs `body` while each side hears when the other pauses.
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

  /// Gives up if the channel has no room for long, or is closed.
  func sendEvenIfCancelled(_ message: ResourceMessage) async {
    _ = await Task { try await within(EngineLimits.lastWordTime) { try await self.send(message) } }.result
  }

  /// Sends a last message, even from a cancelled task, and closes.
  func finish(with message: ResourceMessage?) async {
    defer { links.close() }
    guard !hasEnded.exchange(true, ordering: .relaxed), let message else { return }
    await sendEvenIfCancelled(message)
    await links.waitUntilSent()
  }

  /// Tells the peer why the transfer ends, and returns the error for the caller.
  func abort(_ error: any Error) async -> any Error {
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
