import Nearby
import NearbyPlatform
import NearbyWire

/// Lets the receivers of the same files relay them to each other, so that the sender uploads them about once.
///
/// Set one group as `SendOptions.relay` of all the sends, and run the sends at the same time. Receivers that
/// set `ReceiveOptions.relays` learn each other's ID, name and address. The sender serves all other receivers
/// directly. Streams, texts and sends of less than 2 MiB are never relayed.
public final class RelayGroup: Sendable {
  /// The relay plan's current decisions, which each `RelaySeat` forwards to its receiver.
  struct Routes: Equatable, Sendable {
    var hops: [RelayPlan.Hop] = []
    /// For each hop, the key that the fetching receiver needs in order to connect to the serving receiver. A
    /// hop has no key until the serving receiver has sent one.
    var joinKeys: [RelayPlan.Hop: UInt64] = [:]
    /// The rate limits, in bytes per second, of receivers that are served directly, by receiver number.
    var shares: [Int: Int64] = [:]
  }

  /// What the group knows about one receiver.
  private struct Seat {
    let peer: Peer
    let endpoint: Endpoint?
    /// A digest that is equal for receivers of the same files.
    let content: UInt128
    let digests: BlockDigests
  }

  private struct State {
    var plan = RelayPlan()
    var seats: [Int: Seat] = [:]
    var seatCount: Int = 0
  }

  let routes = Watched<Routes>(Routes())
  private let state = Locked<State>(State())
  private let reviewing = TaskLock()
  private let now: @Sendable () -> Duration

  /// Creates an empty group. A send joins it through `SendOptions.relay`.
  public convenience init() {
    let began: ContinuousClock.Instant = .now
    self.init { .now - began }
  }

  init(now: @escaping @Sendable () -> Duration) { self.now = now }

  /// Adds a receiver to the group until `leave` is called. Returns the receiver's number in the plan, the
  /// digest cache that all receivers of `content` share, and whether the group has no other receiver of
  /// `content`.
  func admit(_ peer: Peer, at endpoint: Endpoint?, for content: UInt128) -> (
    number: Int, digests: BlockDigests, isAlone: Bool
  ) {
    state.withLock { state in
      let known: BlockDigests? = state.seats.values.first { $0.content == content }?.digests
      let seat = Seat(
        peer: peer, endpoint: endpoint, content: content, digests: known ?? BlockDigests())
      state.seatCount += 1
      state.seats[state.seatCount] = seat
      return (state.seatCount, seat.digests, known == nil)
    }
  }

  func leave(_ number: Int) {
    replan { $0.leave(number, at: $1) }
    state.withLock { $0.seats[number] = nil }
  }

  /// Returns the identity and address of the receiver with this number, or nil if it has left the group.
  func contact(_ number: Int) -> (peer: Peer, endpoint: Endpoint?)? {
    state.withLock { $0.seats[number].map { ($0.peer, $0.endpoint) } }
  }

  /// Calls `change` with the plan and the current time. The observers of `routes` are woken only if a hop or
  /// a rate limit has changed.
  func replan(_ change: (inout RelayPlan, Duration) -> Void) {
    state.withLock { state in
      change(&state.plan, now())
      let hops: [RelayPlan.Hop] = state.plan.hops
      let shares: [Int: Int64] = state.plan.shares
      let known: Routes = routes.value
      guard hops != known.hops || shares != known.shares else { return }
      routes.update { routes in
        routes = Routes(
          hops: hops, joinKeys: routes.joinKeys.filter { hops.contains($0.key) }, shares: shares)
      }
    }
  }

  /// Reviews the plan periodically until the task is cancelled. Every send of the group calls this method,
  /// and a lock lets only one of them run the timer at a time.
  @Sendable func reviewInTurn() async throws {
    try await reviewing.holding {
      while true {
        try await Task.sleep(for: RelayPlan.interval)
        replan { $0.review(at: $1) }
      }
    }
  }
}
