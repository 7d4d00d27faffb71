import Nearby
import NearbyPlatform

/// Lets one attempt at a time work on an item. A newer attempt displaces an older one, whose
/// connection is usually dead without yet knowing it.
final class Claims: Sendable {
  /// One attempt's hold on its items.
  final class Claim: Sendable {
    /// Nil if the items are held in order to discard them.
    let offer: OfferConversation?
    fileprivate let isWanted = Watched<Bool>(false)

    init(for offer: OfferConversation?) { self.offer = offer }
  }

  private let holders = Watched<[Journal.Key: Claim]>([:])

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
      try await claim.isWanted.wait { $0 }
      return NearbyError(.interrupted, "a newer attempt took over")
    }
  }

  /// Takes the keys that are free, and displaces nobody. Returns the holder of each key.
  func takeFree(_ keys: [Journal.Key], for claim: Claim) -> [Claim] {
    holders.update { holders in
      keys.map { key in
        let holder: Claim = holders[key] ?? claim
        holders[key] = holder
        return holder
      }
    }
  }

  func waitUntilReleased(_ held: [(key: Journal.Key, holder: Claim)]) async throws {
    guard !held.isEmpty else { return }
    let release: Void? = try await within(EngineLimits.takeoverTime) {
      for (key, holder) in held { try await self.holders.claim { $0[key] !== holder } }
    }
    guard release != nil else { throw NearbyError(.interrupted, "an earlier attempt is still being stored") }
  }

  /// Lets go of items that are settled, so that offering them again disturbs no others.
  func release(_ keys: [Journal.Key], from claim: Claim) {
    holders.update { holders in
      for key in keys where holders[key] === claim { holders[key] = nil }
    }
  }

  /// Takes all the keys if they are free, and otherwise asks their holders to leave.
  private static func take(_ keys: [Journal.Key], for claim: Claim, in holders: inout [Journal.Key: Claim])
    -> Bool
  {
    let rivals: [Claim] = holders.isEmpty ? [] : keys.compactMap { holders[$0] }
    for rival in rivals { rival.isWanted.set(true) }
    guard rivals.isEmpty else { return false }
    for key in keys { holders[key] = claim }
    return true
  }
}
