import Nearby
import NearbyPlatform
import NearbyPlatformBus

/// Scans for the nodes of one service type on one adapter, fetches their descriptions, and reports them as a
/// DNS-SD browse would. `BluetoothDiscovery` runs it. When it ends, it reports every node as gone.
final class BluetoothBrowser: Sendable {
  /// An advertisement and its sender. A node whose record changes becomes another source.
  private struct Source: Hashable {
    let place: BluetoothPlace
    let advertisement: BluetoothAdvertisement

    var instance: String { "\(place) \(hexadecimal(advertisement.bytes))" }
  }

  private enum Stage: Equatable { case unfetched, failed, reported }

  private struct Entry {
    var stage: Stage = .unfetched
    /// The number of the last scan that heard the source.
    var lastScan: Int
  }

  private let type: String
  private let adapter: BluetoothAdapter
  private let bus: Bus
  private let report: @Sendable (BrowseEvent) -> Void
  private let entries = Watched<[Source: Entry]>([:])

  init(type: String, adapter: BluetoothAdapter, bus: Bus, report: @escaping @Sendable (BrowseEvent) -> Void) {
    self.type = type
    self.adapter = adapter
    self.bus = bus
    self.report = report
  }

  /// Browses until the task is cancelled or BlueZ refuses.
  func run() async throws {
    defer { remove { _, _ in true } }
    try await race(scanRepeatedly, fetchDescriptions)
  }

  @Sendable private func scanRepeatedly() async throws {
    let scanner: BusObject = bus.object(adapter.path, of: BluetoothAdapter.service, as: "org.bluez.Adapter1")
    // With a filter, BlueZ also lists devices that do not offer themselves for Bluetooth's own pairing.
    try await scanner.call("SetDiscoveryFilter", .properties(["Transport": .string("le")]))
    for scan in 0... {
      try await scanner.call("StartDiscovery")
      try await within(BluetoothLimits.scanTime) { [self] in
        let _: Bool = try await bus.watch(BluetoothAdapter.service) {
          try await noteHeard(in: scan)
          try await Task.sleep(for: BluetoothLimits.readingInterval)
          return nil
        }
      }
      try await scanner.call("StopDiscovery")
      remove { $1.stage == .failed || scan - $1.lastScan >= BluetoothLimits.missedScans }
      if scan >= BluetoothLimits.eagerScans { try await Task.sleep(for: BluetoothLimits.scanRest) }
    }
  }

  private func noteHeard(in scan: Int) async throws {
    for (_, interfaces) in try await BluetoothAdapter.objects(on: bus) {
      // BlueZ remembers devices that have left, but has a signal strength only for those heard in this scan.
      // Some adapters stop advertising while they are connected.
      guard let device = interfaces["org.bluez.Device1"], device["Adapter"]?.text == adapter.path,
        let address = BluetoothAddress(of: device),
        let bytes = device["ServiceData"]?[BluetoothAdvertisement.uuid]?.bytes,
        device["RSSI"] != nil || device["Connected"]?.bool == true,
        let advertisement = BluetoothAdvertisement(bytes: bytes, type: type)
      else { continue }
      let source = Source(
        place: BluetoothPlace(address: address, psm: advertisement.psm), advertisement: advertisement)
      entries.update { entries in
        guard entries[source] != nil || entries.count < BluetoothLimits.nodes else { return }
        entries[source, default: Entry(lastScan: scan)].lastScan = scan
      }
    }
  }

  /// Fetches one description at a time, since an adapter can only set up one connection at a time.
  @Sendable private func fetchDescriptions() async throws {
    while true {
      let source: Source = try await entries.first { $0.first { $0.value.stage == .unfetched }?.key }
      let text: [[UInt8]]? = try? await within(BluetoothLimits.greetingTime) { [adapter] in
        let channel = try await BluetoothChannel.open(for: .describe, to: source.place, from: adapter)
        return try BluetoothAdvertisement.text(in: try await channel.receiveDescription())
      }
      try Task.checkCancellation()
      entries.update { entries in
        entries[source]?.stage = text == nil ? .failed : .reported
        guard let text, entries[source] != nil else { return }
        let record = ServiceRecord(instance: source.instance, type: type, port: 0, text: text)
        let address = Address(medium: Address.bluetooth, place: source.place.description)
        report(.resolved(ResolvedService(record, at: address.host)))
      }
    }
  }

  private func remove(where isGone: (Source, Entry) -> Bool) {
    entries.update { entries in
      for (source, entry) in entries where isGone(source, entry) {
        entries[source] = nil
        if entry.stage == .reported {
          report(.removed(instance: source.instance, interface: 0, isIPv6Transport: false))
        }
      }
    }
  }
}
