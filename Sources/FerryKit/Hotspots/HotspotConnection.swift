import FerryHome
import NearbyResources

/// A connection over a hotspot that was made for it. `BluetoothRoute` creates it, and closing it ends the
/// hotspot.
struct HotspotConnection: DeviceConnection {
  let base: any DeviceConnection
  let endHotspot: @Sendable () -> Void

  var device: Device { base.device }
  /// The address ends with the hotspot, so there is none to remember.
  var address: String? { nil }

  func openSteering() async throws -> SteeringChannel? { try await base.openSteering() }

  func send(
    _ items: [Resource], options: SendOptions, as attempt: Attempt,
    report: @escaping @Sendable ([ItemResult]) -> Void
  ) async throws {
    try await base.send(items, options: options, as: attempt, report: report)
  }

  func waitUntilOver() async { await base.waitUntilOver() }

  func close() {
    base.close()
    endHotspot()
  }
}
