import Nearby
import NearbyPlatform

/// A lock for each item of an inbox, which lets only one attempt at a time work on the item.
///
/// `Receiver` claims the items of an offer, and `Inbox.discardPartials` claims the items that it discards. A
/// newer attempt stops an older attempt, whose connection is usually dead but has not timed out yet.
final class Claims: Sendable {
  /// The token that identifies one holder of items.
  final class Claim: Sendable {
    /// The offer that the holder is receiving, or nil if the items are claimed in order to discard them.
    let offer: OfferConversation?
    /// Whether a newer attempt is waiting for one of this claim's items.
    fileprivate let isAskedToStop = Watched<Bool>(false)

    init(for offer: OfferConversation?) { self.offer = offer }
  }

  private let holders = Watched<[Journal.Key: Claim]>([:])

  /// Claims `keys`, runs `body`, and releases the keys. Earlier holders are stopped first. Throws
  /// `.interrupted` if they do not release the keys in time, or if a newer attempt needs one of the keys.
  func holding<Result: Sendable>(
    _ keys: [Journal.Key], for offer: OfferConversation,
    _ body: @escaping @Sendable (Claim) async throws -> Result
  ) async throws -> Result {
    let claim = Claim(for: offer)
    defer { release(keys, from: claim) }
    if !holders.update({ Self.take(keys, for: claim, in: &$0) }) {
      let turn: Void? = try await within(EngineLimits.takeoverTime) {
        try await self.holders.claim { Self.take(keys, for: claim, in: &$0) }
      }
      guard turn != nil else { throw NearbyError(.interrupted, "an earlier attempt is still being stored") }
    }
    return try await interruptible {
      try await body(claim)
    } by: {
      try await claim.isAskedToStop.wait { $0 }
      return NearbyError(.interrupted, "a newer attempt took over")
    }
  }

  /// Claims those of `keys` that nobody holds, and stops no other holder. Returns the resulting holder of
  /// each key.
  func takeFree(_ keys: [Journal.Key], for claim: Claim) -> [Claim] {
    holders.update { holders in
      keys.map { key in
        let holder: Claim = holders[key] ?? claim
        holders[key] = holder
        return holder
      }
    }
  }

  /// Waits until each key is no longer held by the given holder. Throws `.interrupted` after a timeout.
  func waitUntilReleased(_ held: [(key: Journal.Key, holder: Claim)]) async throws {
    guard !held.isEmpty else { return }
    let release: Void? = try await within(EngineLimits.takeoverTime) {
      for (key, holder) in held { try await self.holders.claim { $0[key] !== holder } }
    }
    guard release != nil else { throw NearbyError(.interrupted, "an earlier attempt is still being stored") }
  }

  /// Releases those of `keys` that `claim` holds. An attempt releases each item as soon as that item is
  /// delivered or has failed, so that a new offer of that item does not stop the attempt's other items.
  func release(_ keys: [Journal.Key], from claim: Claim) {
    holders.update { holders in
      for key in keys where holders[key] === claim { holders[key] = nil }
    }
  }

  /// Claims all of `keys` and returns true if none is held. Otherwise it asks their holders to stop, and
  /// returns false.
  private static func take(_ keys: [Journal.Key], for claim: Claim, in holders: inout [Journal.Key: Claim])
    -> Bool
  {
    let others: [Claim] = holders.isEmpty ? [] : keys.compactMap { holders[$0] }
    for other in others { other.isAskedToStop.set(true) }
    guard others.isEmpty else { return false }
    for key in keys { holders[key] = claim }
    return true
  }
}
