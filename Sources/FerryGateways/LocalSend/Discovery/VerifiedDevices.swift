import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// The LocalSend devices that have proved their certificate to this process.
final class VerifiedDevices: Sendable {
  /// The most recently seen last.
  private let sightings = Watched<[Sighting]>([])

  /// Calls `found` with the list now and after each change, until cancelled.
  func watch(_ found: ([Sighting]) -> Void) async {
    var told: Set<Sighting>?
    for await list in sightings.values where Set(list) != told {
      told = Set(list)
      found(list)
    }
  }

  func add(_ device: Device, at address: Address) {
    sightings.update { sightings in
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
  func remove(_ address: Address) { sightings.update { Self.remove(address, from: &$0) } }

  private static func remove(_ address: Address, from sightings: inout [Sighting]) {
    for index in sightings.indices { sightings[index].addresses.removeAll { $0 == address.description } }
    sightings.removeAll(where: \.addresses.isEmpty)
  }
}
