import Nearby
import NearbyPlatform

/// Keeps a listening node's advertisements as its `Presence` says, for the service and for a chat.
package struct Advertiser: Sendable {
  private let presence: Presence
  private let node: Node
  private let report: @Sendable (Event) -> Void

  package init(_ presence: Presence, on node: Node, report: @escaping @Sendable (Event) -> Void) {
    self.presence = presence
    self.node = node
    self.report = report
  }

  /// Works until cancelled.
  @Sendable package func run() async {
    do {
      try await race(presence.follow, advertise)
    } catch {
      guard !Task.isCancelled else { return }
      // A device that cannot tell when it moves must not go on advertising.
      await node.stopAdvertising()
      warn(of: error)
    }
  }

  @Sendable private func advertise() async throws {
    var plan = BeaconPlan(for: presence.home.id)
    var told: Summary?
    var hasWarned: Bool = false
    while true {
      let revision: Int = presence.revision.value
      let networks: [LocalNetwork] = presence.networks.current.value
      let current: VisibilityReport = presence.report
      let levels: [(LocalNetwork, Visibility)] = networks.map { ($0, presence.level(on: $0, in: current)) }
      try plan.update(levels, keys: presence.home.visibility.tagKeys, at: .now)
      do {
        try await node.advertise(plan.beacons)
      } catch let error as NearbyError {
        await node.stopAdvertising()
        if !exchange(&hasWarned, with: true) { warn(of: error) }
      }
      let summary = Summary(current, lastChoice: presence.policy.records.lastSerial)
      if let earlier = exchange(&told, with: summary), earlier != summary { report(.visibility(current)) }
      await recordFirstNetworks()

      let ends: [Duration] = current.networks.compactMap(\.until).map { .seconds($0 - FileTime.now.seconds) }
      let renewal: [Duration] = plan.deadline(after: .now).map { [$0 - .now] } ?? []
      let change: Void? = try await within((ends + renewal).min()) {
        try await presence.revision.wait { $0 != revision }
      }
      if change == nil { presence.revision.update { $0 += 1 } }
    }
  }

  private func recordFirstNetworks() async {
    do {
      try await presence.recordFirstNetworks()
    } catch {
      report(.warning("cannot remember this network, so the next one will also see this device: \(error)"))
    }
  }

  private func warn(of error: any Error) {
    report(.warning("other devices can reach this one only by address: \(error)"))
  }

  /// What is worth an event when it changes.
  private struct Summary: Equatable {
    let levels: Set<Visibility>
    let lastChoice: Int64

    init(_ report: VisibilityReport, lastChoice: Int64) {
      levels = Set(report.networks.map(\.level))
      self.lastChoice = lastChoice
    }
  }
}
