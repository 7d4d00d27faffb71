import CNearbyLinux

/// The networks that this machine is on, for whoever decides what to say on each.
///
/// A change is passed on at once, where `NetworkWatch` waits for the burst to end: what was announced on a
/// link must be withdrawn before that link comes up somewhere else.
package final class LocalNetworks: Sendable {
  /// A router answers far sooner.
  private static let gatewayTime: Duration = .milliseconds(250)
  /// Keeps a busy neighbour table from keeping a core busy.
  private static let pause: Duration = .milliseconds(20)

  /// As of the last `scan`.
  package let current = Watched<[LocalNetwork]>([])
  private let interfaces: [String]
  /// When each was first seen as it is now, by interface and key. Nil before the first scan.
  private let arrivals = Locked<[[String]: ContinuousClock.Instant]?>(nil)

  /// Follows the named interfaces, or all when there are none.
  package init(interfaces: [String]) { self.interfaces = interfaces }

  /// Reads the kernel's tables anew.
  @discardableResult
  package func scan() -> [LocalNetwork] {
    arrivals.withLock { arrivals in
      var found: [LocalNetwork] = LocalNetwork.current(on: interfaces)
      var kept: [[String]: ContinuousClock.Instant] = [:]
      for (position, network) in found.enumerated() {
        if arrivals?[network.place] == nil { network.askForGateway() }
        // A network that was there at the start has had its routes for a while.
        let arrival: ContinuousClock.Instant =
          arrivals?[network.place] ?? .now - (arrivals == nil ? LocalNetwork.routeTime : .zero)
        kept[network.place] = arrival
        if .now - arrival >= network.doubt { found[position].doubt = .zero }
      }
      arrivals = kept
      if found != current.value { current.set(found) }
      return found
    }
  }

  /// Scans, and gives a router that has not been heard from a moment to answer.
  package func identify() async {
    guard scan().contains(where: { $0.silentGateway != nil }) else { return }
    _ = try? await within(Self.gatewayTime) {
      try await race(self.follow) {
        try await self.current.wait { $0.allSatisfy { $0.silentGateway == nil } }
      }
    }
  }

  /// Keeps `current` true until cancelled.
  @Sendable package func follow() async throws {
    let changes: Descriptor = try NetworkWatch.subscribe(
      alsoTo: RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE | RTMGRP_NEIGH)
    while true {
      NetworkWatch.drain(changes)
      let doubtful: [LocalNetwork] = scan().filter { !$0.isRecognised }
      let wait: Duration? = arrivals.withLock { arrivals in
        doubtful.compactMap { network in arrivals?[network.place].map { $0 + network.doubt - .now } }.min()
      }
      try await Task.sleep(for: Self.pause)
      let change: Void? = try await within(wait) { try await changes.wait(until: .readable) }
      // A switch may have held back the first question, while it learned of the new link.
      if change == nil { for network in doubtful { network.askForGateway() } }
    }
  }
}

extension LocalNetwork {
  fileprivate var place: [String] { [interface.name, key] }
}
