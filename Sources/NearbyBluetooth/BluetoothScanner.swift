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

  /// A node that BlueZ remembers, perhaps long after it has left.
  private struct KnownNode {
    let last: Heard
    let isHeardNow: Bool
    let isLinked: Bool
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
      let unused: Set<BluetoothAddress> = try await Self.unusedLinks(of: adapter, on: bus)
      do {
        defer { reading.update { $0 = Reading(scan: $0.scan + 1) } }
        try await scanner.call("StartDiscovery")
        try await within(BluetoothLimits.scanTime) { try await self.keepReading(adapter, on: bus) }
        try await scanner.call("StopDiscovery")
      }
      // A link that has only just come up is about to get its first channel, so it must be unused twice.
      for address in try await Self.unusedLinks(of: adapter, on: bus).intersection(unused) {
        await BluetoothLink.disconnectIfUnused(from: adapter, to: address)
      }
      try await within(BluetoothLimits.scanRest) { try await self.demand.wait { $0.hurriedUsers > 0 } }
    }
  }

  private func keepReading(_ adapter: BluetoothAdapter, on bus: Bus) async throws {
    let _: Bool = try await bus.watch(BluetoothAdapter.service) {
      // Some adapters stop advertising while they are connected, so a node with an open channel counts too.
      let heard: [Heard] = try await Self.nodes(of: adapter, on: bus).filter {
        $0.isHeardNow || BluetoothLink.isInUse(from: adapter, to: $0.last.address)
      }.map(\.last)
      reading.update { $0.heard = heard }
      try await Task.sleep(for: BluetoothLimits.readingInterval)
      return nil
    }
  }

  /// Returns the addresses of the nodes to which the adapter has a link that no channel uses. A process that
  /// ends leaves its link behind.
  private static func unusedLinks(of adapter: BluetoothAdapter, on bus: Bus) async throws
    -> Set<BluetoothAddress>
  {
    let linked: [BluetoothAddress] = try await nodes(of: adapter, on: bus).filter(\.isLinked).map(
      \.last.address)
    return Set(linked.filter { !BluetoothLink.isInUse(from: adapter, to: $0) })
  }

  private static func nodes(of adapter: BluetoothAdapter, on bus: Bus) async throws -> [KnownNode] {
    try await BluetoothAdapter.objects(on: bus).compactMap { _, interfaces in
      guard let device = interfaces["org.bluez.Device1"], device["Adapter"]?.text == adapter.path,
        let address = BluetoothAddress(of: device),
        let bytes = device["ServiceData"]?[BluetoothAdvertisement.uuid]?.bytes
      else { return nil }
      // BlueZ has a signal strength only for the devices that were heard in this scan.
      return KnownNode(
        last: Heard(address: address, bytes: bytes), isHeardNow: device["RSSI"] != nil,
        isLinked: device["Connected"]?.bool == true)
    }
  }
}
