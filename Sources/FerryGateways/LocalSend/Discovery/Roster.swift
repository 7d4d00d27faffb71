import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// The LocalSend devices that have proved their certificate to this process.
final class Roster: Sendable {
  private struct State {
    /// The most recently seen last.
    var sightings: [Sighting] = []
    var watchers: [Secret: AsyncStream<[Sighting]>.Continuation] = [:]
  }

  private let state: Locked<State> = Locked(State())

  /// The list now, and after each change.
  var changes: AsyncStream<[Sighting]> {
    AsyncStream(bufferingPolicy: .bufferingNewest(1)) { watcher in
      let key: Secret = Secret()
      watcher.onTermination = { _ in self.state.withLock { $0.watchers[key] = nil } }
      state.withLock { state in
        state.watchers[key] = watcher
        watcher.yield(state.sightings)
      }
    }
  }

  func add(_ device: Device, at address: Address) {
    change { sightings in
      var addresses: [String] = sightings.first { $0.device.id == device.id }?.addresses ?? []
      if !addresses.contains(address.description) {
        // Older apps listen on IPv4 alone, so it goes first.
        addresses.insert(address.description, at: address.host.contains(":") ? addresses.count : 0)
      }
      Self.remove(address, from: &sightings)
      sightings.removeAll { $0.device.id == device.id }
      sightings.append(
        Sighting(device: device, addresses: Array(addresses.prefix(GatewayLimits.addressesPerDevice))))
      sightings = sightings.suffix(GatewayLimits.devices)
    }
  }

  /// The protocol has no goodbye, so a device leaves the list only when it stops answering.
  func remove(_ address: Address) { change { Self.remove(address, from: &$0) } }

  private static func remove(_ address: Address, from sightings: inout [Sighting]) {
    for index in sightings.indices { sightings[index].addresses.removeAll { $0 == address.description } }
    sightings.removeAll(where: \.addresses.isEmpty)
  }

  private func change(_ edit: (inout [Sighting]) -> Void) {
    state.withLock { state in
      let before: Set<Sighting> = Set(state.sightings)
      edit(&state.sightings)
      guard Set(state.sightings) != before else { return }
      for watcher in state.watchers.values { watcher.yield(state.sightings) }
    }
  }
}
