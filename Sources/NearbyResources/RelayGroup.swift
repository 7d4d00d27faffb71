import Nearby
import NearbyPlatform
import NearbyWire

/// Lets the receivers of the same files pass them on to each other, so that they are uploaded about once.
///
/// Give one group to all the sends, in `SendOptions.relay`, and run them at the same time. Receivers that agree, in
/// `ReceiveOptions.relays`, learn each other's ID, name and address. The others are served directly.
public final class RelayGroup: Sendable {
  /// What the receivers are to be told.
  struct Routes: Equatable, Sendable {
    var hops: [RelayPlan.Hop] = []
    /// The key that opens each hop, once its upstream has given it.
    var joinKeys: [RelayPlan.Hop: UInt64] = [:]
    var shares: [Int: Int64] = [:]
  }

  private struct Seat {
    let peer: Peer
    let endpoint: Endpoint?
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

  /// A group with no sends yet.
  public convenience init() {
    let began: ContinuousClock.Instant = .now
    self.init { .now - began }
  }

  init(now: @escaping @Sendable () -> Duration) { self.now = now }

  /// Makes a receiver known to the others, until it `leave`s. Returns its number in the plan, the digests that all
  /// receivers of `content` share, and whether it is the only one so far.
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

  func contact(_ number: Int) -> (peer: Peer, endpoint: Endpoint?)? {
    state.withLock { $0.seats[number].map { ($0.peer, $0.endpoint) } }
  }

  /// Changes the plan, which is given the time, and wakes the senders only if that changes a route.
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

  /// One sender at a time keeps the clock for all.
  @Sendable func reviewInTurn() async throws {
    try await reviewing.holding {
      while true {
        try await Task.sleep(for: RelayPlan.interval)
        replan { $0.review(at: $1) }
      }
    }
  }
}
