import FerryHome
import NearbyPlatform

/// Lists nearby and known devices, for `ferry peers`, the device picker and the window. The discovery that it
/// starts continues until the service stops.
package struct DeviceSurvey: Sendable {
  let store: Store
  let directory: PeerDirectory
  let tasks: TaskQueue

  /// Starts discovery, and returns a stream that yields the nearby unblocked devices at once and after each
  /// change.
  package func nearby() -> AsyncStream<[Sighting]> {
    start()
    return directory.visible
  }

  /// Searches for `time`, and returns the devices that were found, followed by the other known devices. A
  /// `time` of zero starts no search.
  package func all(after time: Duration) async -> [Sighting] {
    if time > .zero {
      start()
      for transport in directory.transports { try? await transport.prepare() }
      try? await Task.sleep(for: time)
    }
    let seen: [Sighting] = directory.sightings
    let absent: [Device] = store.devices.filter { device in !seen.contains { $0.device.id == device.id } }
    return seen + absent.map { Sighting(device: $0, addresses: $0.addresses, isNearby: false) }
  }

  private func start() {
    for transport in directory.transports { directory.browse(transport.kind) }
    for device in store.trusted where device.id.kind == .native && !device.addresses.isEmpty {
      tasks.add { try? await probe(device) }
    }
  }

  /// Dials the stored addresses of `device`, and records it as nearby if it answers. This finds devices that
  /// multicast does not reach.
  private func probe(_ device: Device) async throws {
    let addresses: [String] = directory.reachability(of: Destination(device: device)).addresses
    let connection: any DeviceConnection = try await directory.transport(for: .native)
      .connect(to: addresses, expecting: device.id, for: .probe)
    defer { connection.close() }
    guard directory.reachability(of: Destination(device: device)).announced.isEmpty else { return }
    directory.record(
      Sighting(device: connection.device, addresses: connection.address.map { [$0] } ?? addresses))
  }
}
