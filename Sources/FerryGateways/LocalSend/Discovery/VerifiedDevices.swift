import FerryHome
import FerryKit
import Nearby
import NearbyPlatform

/// The LocalSend devices that have proved their certificate to this process, with their addresses.
/// `MulticastDiscovery` adds them, and `LocalSendTransport` reports them. An address belongs to at most one
/// device, and the list is bounded.
final class VerifiedDevices: Sendable {
  /// The devices, ordered from the least to the most recently seen.
  private let sightings = Watched<[Sighting]>([])

  /// Calls `found` with the current list and again after each change, until the task is cancelled.
  func watch(_ found: ([Sighting]) -> Void) async {
    var reported: Set<Sighting>?
    for await list in sightings.values where Set(list) != reported {
      reported = Set(list)
      found(list)
    }
  }

  func add(_ device: Device, at address: Address) {
    sightings.update { sightings in
      var addresses: [String] = sightings.first { $0.device.id == device.id }?.addresses ?? []
      if !addresses.contains(address.description) {
        // Older apps listen only on IPv4, so an IPv4 address goes first and an IPv6 address goes last.
        addresses.insert(address.description, at: address.host.contains(":") ? addresses.count : 0)
      }
      Self.remove(address, from: &sightings)
      sightings.removeAll { $0.device.id == device.id }
      sightings.append(
        Sighting(device: device, addresses: Array(addresses.prefix(GatewayLimits.addressesPerDevice))))
      sightings = sightings.suffix(GatewayLimits.devices)
    }
  }

  /// Removes `address`, and its device if that has no other address. LocalSend devices do not announce that
  /// they are leaving, so callers remove an address when the device stops answering there.
  func remove(_ address: Address) { sightings.update { Self.remove(address, from: &$0) } }

  private static func remove(_ address: Address, from sightings: inout [Sighting]) {
    for index in sightings.indices { sightings[index].addresses.removeAll { $0 == address.description } }
    sightings.removeAll(where: \.addresses.isEmpty)
  }
}
