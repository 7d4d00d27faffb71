import FerryHome
import NearbyPlatform

/// Lists the devices that are around, for `ferry peers` and the picker.
package struct DeviceSurvey: Sendable {
  let store: Store
  let directory: PeerDirectory
  let tasks: TaskQueue

  /// The nearby devices that are not blocked: now, and after each change.
  package func nearby() -> AsyncStream<[Sighting]> {
    start()
    return directory.visible
  }

  /// The devices that were seen or answered within `time`, and then the other known ones.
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
      tasks.add { try? await call(device) }
    }
  }

  /// Shows a device that multicast does not reach, by dialling the addresses known for it.
  private func call(_ device: Device) async throws {
    let addresses: [String] = directory.reachability(of: Destination(device: device)).addresses
    let connection: any DeviceConnection = try await directory.transport(for: .native)
      .connect(to: addresses, expecting: device.id, for: .probe)
    defer { connection.close() }
    guard directory.reachability(of: Destination(device: device)).announced.isEmpty else { return }
    directory.record(
      Sighting(device: connection.device, addresses: connection.address.map { [$0] } ?? addresses))
  }
}
