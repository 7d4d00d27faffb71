import NearbyPlatform
import NearbyPlatformBus

/// The one scan of a `BluetoothMedium`, which browsing, calling and listening for calls share. It runs while any
/// of them needs it, and rests between scans unless one of them is in a hurry.
final class BluetoothScanner: Sendable {
  /// An advertisement under Nearby's UUID, and the address that it came from.
  struct Heard: Equatable, Sendable {
    let address: BluetoothAddress
    let bytes: [UInt8]
  }

  struct Reading: Sendable {
    /// The number of scans that have ended.
    var scan: Int = 0
    /// What the current scan has heard so far. It is empty between scans.
    var heard: [Heard] = []
  }

  private struct Demand {
    var users: Int = 0
    var hurriedUsers: Int = 0
    var task: Task<Void, Never>?
  }

  let reading = Watched(Reading())
  private let demand = Watched(Demand())

  /// Keeps the scanner running until the task is cancelled.
  func keepScanning(inAHurry: Bool) async throws {
    count(1, inAHurry: inAHurry)
    defer { count(-1, inAHurry: inAHurry) }
    try await untilCancelled()
  }

  private func count(_ change: Int, inAHurry: Bool) {
    let unneeded: Task<Void, Never>? = demand.update { demand in
      demand.users += change
      demand.hurriedUsers += inAHurry ? change : 0
      guard demand.users > 0 else { return demand.task.take() }
      demand.task = demand.task ?? Task { await BluetoothAdapter.whileAvailable(self.scanRepeatedly) }
      return nil
    }
    unneeded?.cancel()
  }

  @Sendable private func scanRepeatedly(with adapter: BluetoothAdapter, on bus: Bus) async throws {
    let scanner: BusObject = bus.object(adapter.path, of: BluetoothAdapter.service, as: "org.bluez.Adapter1")
    // With a filter, BlueZ also lists devices that do not offer themselves for Bluetooth's own pairing.
    try await scanner.call("SetDiscoveryFilter", .properties(["Transport": .string("le")]))
    while true {
      do {
        defer { reading.update { $0 = Reading(scan: $0.scan + 1) } }
        try await scanner.call("StartDiscovery")
        try await within(BluetoothLimits.scanTime) { try await self.keepReading(adapter, on: bus) }
        try await scanner.call("StopDiscovery")
      }
      try await within(BluetoothLimits.scanRest) { try await self.demand.wait { $0.hurriedUsers > 0 } }
    }
  }

  private func keepReading(_ adapter: BluetoothAdapter, on bus: Bus) async throws {
    let _: Bool = try await bus.watch(BluetoothAdapter.service) {
      let heard: [Heard] = try await BluetoothAdapter.objects(on: bus).compactMap { _, interfaces in
        // BlueZ remembers devices that have left, but has a signal strength only for those heard in this scan.
        // Some adapters stop advertising while they are connected.
        guard let device = interfaces["org.bluez.Device1"], device["Adapter"]?.text == adapter.path,
          let address = BluetoothAddress(of: device),
          let bytes = device["ServiceData"]?[BluetoothAdvertisement.uuid]?.bytes,
          device["RSSI"] != nil || device["Connected"]?.bool == true
        else { return nil }
        return Heard(address: address, bytes: bytes)
      }
      reading.update { $0.heard = heard }
      try await Task.sleep(for: BluetoothLimits.readingInterval)
      return nil
    }
  }
}
