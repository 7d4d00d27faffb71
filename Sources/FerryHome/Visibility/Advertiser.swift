import Nearby
import NearbyPlatform

/// The task that keeps a listening node's advertisements in line with the levels that `Presence` decides. The
/// service and `ferry chat` each run an advertiser. If it cannot watch for network changes, it withdraws
/// every advertisement.
package struct Advertiser: Sendable {
  private let presence: Presence
  private let node: Node
  private let report: @Sendable (Event) -> Void

  package init(_ presence: Presence, on node: Node, report: @escaping @Sendable (Event) -> Void) {
    self.presence = presence
    self.node = node
    self.report = report
  }

  /// Advertises the node until the task is cancelled. Failures are reported as warning events.
  @Sendable package func run() async {
    do {
      try await race(presence.follow, advertise)
    } catch {
      guard !Task.isCancelled else { return }
      // A device that cannot detect a change of network could advertise where it should be hidden.
      await node.stopAdvertising()
      warn(of: error)
    }
  }

  @Sendable private func advertise() async throws {
    var plan = BeaconPlan(for: presence.home.id)
    var lastReported: Summary?
    var hasWarned: Bool = false
    while true {
      let revision: Int = presence.revision.value
      let networks: [LocalNetwork] = presence.networks.current.value
      let current: VisibilityReport = presence.report
      let levels: [(LocalNetwork, Visibility)] = networks.map { ($0, presence.level(on: $0, in: current)) }
      try plan.update(
        levels, onMedia: presence.bluetoothLevel, keys: presence.home.visibility.tagKeys, at: .now)
      do {
        try await node.advertise(plan.beacons)
      } catch let error as NearbyError {
        await node.stopAdvertising()
        if !hasWarned { warn(of: error) }
        hasWarned = true
      }
      let summary = Summary(current, lastChoice: presence.policy.records.lastSerial)
      // A hotspot comes and goes with its transfer, and its level asks nothing of the user.
      if !networks.contains(where: \.isHotspot) || summary.lastChoice != lastReported?.lastChoice {
        if let lastReported, lastReported != summary { report(.visibility(current)) }
        lastReported = summary
      }
      await recordFirstNetworks()

      // The loop runs again after any change, when a timed choice expires, or when a tag must be renewed.
      let ends: [Duration] = current.networks.compactMap(\.until).map { .seconds($0 - FileTime.now.seconds) }
      let renewal: [Duration] = plan.deadline(after: .now).map { [$0 - .now] } ?? []
      let change: Void? = try await within((ends + renewal).min()) {
        try await presence.revision.wait { $0 != revision }
      }
      // A timeout may have changed a level, so the other observers of `revision` must check again too.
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

  /// The parts of the visibility whose change causes a `visibility` event.
  private struct Summary: Equatable {
    let levels: Set<Visibility>
    let lastChoice: Int64

    init(_ report: VisibilityReport, lastChoice: Int64) {
      levels = Set(report.networks.map(\.level))
      self.lastChoice = lastChoice
    }
  }
}
