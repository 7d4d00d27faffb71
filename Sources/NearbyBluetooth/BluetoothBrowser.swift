import Nearby
import NearbyPlatform
import NearbyWire

/// Follows the nodes of one service type that one adapter hears, and reports them as a DNS-SD browse would.
/// `BluetoothDiscovery` runs it. When it ends, it reports every node as gone.
final class BluetoothBrowser: Sendable {
  private enum Source: Hashable {
    /// A connectable node, whose description must be fetched. If its record changes, it becomes another source.
    case open(BluetoothPlace, BluetoothAdvertisement)
    /// A paired node that was recognised by its signals.
    case paired(Peer)

    var place: String {
      switch self {
      case .open(let place, _): place.description
      case .paired(let peer): BluetoothPrivacy.place(of: peer)
      }
    }

    var instance: String {
      guard case .open(_, let advertisement) = self else { return place }
      return "\(place) \(hexadecimal(advertisement.bytes))"
    }
  }

  private enum Stage: Equatable { case unfetched, failed, reported }

  private struct Entry {
    var stage: Stage = .unfetched
    /// The number of the last scan that heard the source.
    var lastScan: Int
  }

  private let type: String
  private let adapter: BluetoothAdapter
  private let scanner: BluetoothScanner
  private let privacy: BluetoothPrivacy?
  private let report: @Sendable (BrowseEvent) -> Void
  private let entries = Watched<[Source: Entry]>([:])

  init(
    type: String, adapter: BluetoothAdapter, scanner: BluetoothScanner, privacy: BluetoothPrivacy?,
    report: @escaping @Sendable (BrowseEvent) -> Void
  ) {
    self.type = type
    self.adapter = adapter
    self.scanner = scanner
    self.privacy = privacy
    self.report = report
  }

  /// Browses until the task is cancelled.
  func run() async throws {
    defer { remove { _, _ in true } }
    try await alongside { [scanner] in
      try await within(BluetoothLimits.eagerTime) { try await scanner.keepScanning(inAHurry: true) }
    } do: {
      try await race({ try await self.scanner.keepScanning(inAHurry: false) }, followScans, fetchDescriptions)
    }
  }

  @Sendable private func followScans() async throws {
    var lastScan: Int = 0
    for await reading in scanner.reading.values {
      if exchange(&lastScan, with: reading.scan) != reading.scan {
        remove { $1.stage == .failed || reading.scan - $1.lastScan > BluetoothLimits.missedScans }
      }
      for source in sources(in: reading.heard) { note(source, in: reading.scan) }
    }
  }

  private func sources(in heard: [BluetoothScanner.Heard]) -> [Source] {
    let open: [Source] = heard.compactMap { heard in
      BluetoothAdvertisement(bytes: heard.bytes, type: type).map {
        .open(BluetoothPlace(address: heard.address, psm: $0.psm), $0)
      }
    }
    guard let privacy, open.count < heard.count else { return open }
    let near: [PairTag.Key] = privacy.keys().filter { key in
      heard.contains {
        privacy.signals.nonce(ofSign: $0.bytes, from: key) != nil
          || privacy.signals.psm(ofAnswer: $0.bytes, from: key) != nil
      }
    }
    return near.map { .paired($0.peer) } + open
  }

  private func note(_ source: Source, in scan: Int) {
    entries.update { entries in
      guard entries[source] != nil || entries.count < BluetoothLimits.nodes else { return }
      entries[source, default: Entry(lastScan: scan)].lastScan = scan
      guard case .paired(let peer) = source, entries[source]?.stage == .unfetched else { return }
      let advertisement = try? Advertisement(id: peer.id.bytes, name: peer.name, instance: 0, info: [:])
      resolve(source, as: advertisement?.text, in: &entries)
    }
  }

  /// Fetches one description at a time, since an adapter can only set up one connection at a time.
  @Sendable private func fetchDescriptions() async throws {
    while true {
      try await entries.wait { $0.values.contains { $0.stage == .unfetched } }
      try await privacy?.waitUntilLooking()
      guard let source = entries.value.first(where: { $0.value.stage == .unfetched })?.key,
        case .open(let place, _) = source
      else { continue }
      let text: [[UInt8]]? = try? await within(BluetoothLimits.greetingTime) { [adapter] in
        let channel = try await BluetoothChannel.open(for: .describe, to: place, from: adapter)
        return try BluetoothAdvertisement.text(in: try await channel.receiveDescription())
      }
      try Task.checkCancellation()
      entries.update { resolve(source, as: text, in: &$0) }
    }
  }

  private func resolve(_ source: Source, as text: [[UInt8]]?, in entries: inout [Source: Entry]) {
    entries[source]?.stage = text == nil ? .failed : .reported
    guard let text, entries[source] != nil else { return }
    let record = ServiceRecord(instance: source.instance, type: type, port: 0, text: text)
    let address = Address(medium: Address.bluetooth, place: source.place)
    report(.resolved(ResolvedService(record, at: address.host)))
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
