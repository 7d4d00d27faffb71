import CNearbyLinux

/// Tracks the networks that this machine is connected to. `Presence` uses it to decide what to advertise on
/// each network. Any thread may call it.
///
/// It reports a change without waiting for a burst of changes to end. An advertisement
/// must be withdrawn from an interface before that interface joins another network.
package final class LocalNetworks: Sendable {
  /// How long `identify` waits for a router's hardware address. A working router answers much sooner.
  private static let gatewayTimeout: Duration = .milliseconds(250)
  /// The minimum time between scans, so that a constantly changing neighbour table cannot occupy a core.
  private static let scanInterval: Duration = .milliseconds(20)

  /// The networks that the most recent `scan` found.
  package let current = Watched<[LocalNetwork]>([])
  private let interfaces: [String]
  /// The time at which each current network was first found, by interface name and key. It is nil before the
  /// first scan.
  private let firstSeen = Locked<[[String]: ContinuousClock.Instant]?>(nil)

  /// Creates a tracker for the named interfaces, or for all interfaces if the list is empty.
  package init(interfaces: [String]) { self.interfaces = interfaces }

  /// Reads the kernel's tables, updates `current` and returns the networks.
  @discardableResult
  package func scan() -> [LocalNetwork] {
    firstSeen.withLock { firstSeen in
      var found: [LocalNetwork] = LocalNetwork.current(on: interfaces)
      var kept: [[String]: ContinuousClock.Instant] = [:]
      for (position, network) in found.enumerated() {
        if firstSeen?[network.interfaceAndKey] == nil { network.askForGateway() }
        // A network that the first scan finds has had its routes for some time, so it need not wait for them.
        let headStart: Duration = firstSeen == nil ? LocalNetwork.routeTime : .zero
        let since: ContinuousClock.Instant = firstSeen?[network.interfaceAndKey] ?? .now - headStart
        kept[network.interfaceAndKey] = since
        if .now - since >= network.doubt { found[position].doubt = .zero }
      }
      firstSeen = kept
      if found != current.value { current.set(found) }
      return found
    }
  }

  /// Scans the networks. If a router's hardware address is unknown, waits briefly for that router to answer.
  package func identify() async {
    guard scan().contains(where: { $0.silentGateway != nil }) else { return }
    _ = try? await within(Self.gatewayTimeout) {
      try await race(self.follow) {
        try await self.current.wait { $0.allSatisfy { $0.silentGateway == nil } }
      }
    }
  }

  /// Keeps `current` up to date until the task is cancelled.
  @Sendable package func follow() async throws {
    let changes: NetworkChanges = try NetworkObserver.shared.changes(of: [.interfaces, .routes, .neighbours])
    while true {
      let unrecognised: [LocalNetwork] = scan().filter { !$0.isRecognised }
      let untilRecognised: Duration? = firstSeen.withLock { firstSeen in
        unrecognised.compactMap { network in
          firstSeen?[network.interfaceAndKey].map { $0 + network.doubt - .now }
        }.min()
      }
      try await Task.sleep(for: Self.scanInterval)
      let change: Duration? = try await within(untilRecognised) { try await changes.next(after: .zero) }
      // The wait timed out, so the routers are probed again. A switch may have blocked the first probe while
      // it was still bringing up the new link.
      if change == nil { for network in unrecognised { network.askForGateway() } }
    }
  }
}

extension LocalNetwork {
  fileprivate var interfaceAndKey: [String] { [interface.name, key] }
}
