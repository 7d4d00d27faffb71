import NearbyPlatform
import NearbyPlatformBus

/// A snapshot of the Wi-Fi card that a hotspot would use, as NetworkManager reports it. Finding it changes
/// nothing.
package struct WiFiCard: Sendable {
  /// A network that the card is on, or is joining.
  package struct Network: Equatable, Sendable {
    /// The name of its profile. It is safe to print.
    package let name: String
    let profile: String
    /// Whether NetworkManager rejoins the network by itself once the card is free.
    let isAutomatic: Bool
  }

  /// NetworkManager's numbers for a Wi-Fi device, for the first state of a usable one, and for two abilities.
  private static let wifiType: Int64 = 2
  private static let disconnectedState: Int64 = 30
  private static let accessPointBit: Int64 = 0x40
  private static let fiveGHzBit: Int64 = 0x400

  package let interface: String
  package let network: Network?
  /// Why the card can only join a hotspot, or nil if it can also host one.
  package let hostingProblem: WiFiProblem?
  package let hasFiveGHz: Bool
  let path: String

  /// Returns the best card among `interfaces`, or among all if that is empty. A card that is on no network is
  /// preferred, and then one that can host. Throws `WiFiProblem` if none can be used.
  package static func find(among interfaces: [String]) async throws -> WiFiCard {
    try await NetworkManager.run { manager in
      let cards: [WiFiCard] = try await all(among: interfaces, in: manager)
      let card: WiFiCard? = cards.min { $0.cost < $1.cost }
      guard let card else { throw WiFiProblem.noCard }
      guard let network = card.network else { return card }
      if network.name.hasPrefix(Hotspot.profilePrefix) { throw WiFiProblem.busy }
      guard network.isAutomatic else { throw WiFiProblem.noWayBack(network: network.name) }
      return card
    }
  }

  /// Returns once the card has carried next to nothing for `time`.
  package func waitUntilIdle(for time: Duration) async throws {
    var lastUse: ContinuousClock.Instant = .now
    var count: Int64 = carriedBytes
    while .now - lastUse < time {
      try await Task.sleep(for: HotspotLimits.trafficInterval)
      let earlier: Int64 = exchange(&count, with: carriedBytes)
      if count - earlier >= HotspotLimits.busyBytes { lastUse = .now }
    }
  }

  /// Returns once the card has had no link to an access point for `HotspotLimits.unlinkedTime`.
  func waitUntilUnlinked() async throws {
    var lastLinked: ContinuousClock.Instant = .now
    while .now - lastLinked < HotspotLimits.unlinkedTime {
      try await Task.sleep(for: HotspotLimits.linkCheck)
      if current?.isUp == true { lastLinked = .now }
    }
  }

  /// The interface's name, safe to print.
  package var name: String { printable(interface) }

  /// The card's addresses at this moment.
  package var addresses: [SocketAddress] { current?.addresses ?? [] }

  private var current: NetworkInterface? { NetworkInterface.all().first { $0.name == interface } }

  private var cost: Int { (network == nil ? 0 : 2) + (hostingProblem == nil ? 0 : 1) }

  private var carriedBytes: Int64 {
    ["rx_bytes", "tx_bytes"].reduce(0) { sum, name in
      let path = LocalPath("/sys/class/net/\(interface)/statistics/\(name)")
      let line: [UInt8] = (try? Input.file(at: path)?.readToEnd(atMost: 32)) ?? []
      return sum &+ (Int64(String(decoding: line.dropLast(), as: UTF8.self)) ?? 0)
    }
  }

  private static func all(among interfaces: [String], in manager: NetworkManager) async throws -> [WiFiCard] {
    let radio: [String: BusValue] = try await manager.root.properties()
    let rights: BusValue? = try await manager.root.call("GetPermissions").first
    func forbids(_ action: String) -> Bool { rights?["\(NetworkManager.service).\(action)"]?.text == "no" }
    var cards: [WiFiCard] = []
    var problem: WiFiProblem?
    for path in try await manager.root.call("GetDevices").first?.elements.compactMap(\.text) ?? [] {
      // A device may vanish after it was listed.
      guard let device = try? await manager.object(path, "Device").properties(),
        device["DeviceType"]?.integer == wifiType, let name = device["Interface"]?.text,
        interfaces.isEmpty || interfaces.contains(name)
      else { continue }
      if radio["WirelessHardwareEnabled"]?.bool == false { throw WiFiProblem.blocked }
      if radio["WirelessEnabled"]?.bool == false { throw WiFiProblem.off }
      if forbids("network-control") || forbids("settings.modify.own") { throw WiFiProblem.forbidden }
      guard device["State"]?.integer ?? 0 >= disconnectedState else {
        problem = .unusable(card: printable(name))
        continue
      }
      let abilities: Int64 =
        try await manager.object(path, "Device.Wireless").properties()["WirelessCapabilities"]?.integer ?? 0
      let hostingProblem: WiFiProblem? =
        abilities & accessPointBit == 0
        ? .cannotHost(card: printable(name)) : forbids("wifi.share.protected") ? .forbidden : nil
      cards.append(
        WiFiCard(
          interface: name, network: try await network(of: device, in: manager),
          hostingProblem: hostingProblem,
          hasFiveGHz: abilities & fiveGHzBit != 0, path: path))
    }
    if cards.isEmpty, let problem { throw problem }
    return cards
  }

  private static func network(of device: [String: BusValue], in manager: NetworkManager) async throws
    -> Network?
  {
    guard let path = device["ActiveConnection"]?.text, path != NetworkManager.noObject else { return nil }
    let active: [String: BusValue] = try await manager.object(path, "Connection.Active").properties()
    let profile: String = active["Connection"]?.text ?? NetworkManager.noObject
    let settings: BusValue? = try await manager.object(profile, "Settings.Connection").call("GetSettings")
      .first
    return Network(
      name: printable(active["Id"]?.text ?? ""), profile: profile,
      isAutomatic: settings?["connection"]?["autoconnect"]?.bool != false
        && device["Autoconnect"]?.bool != false)
  }
}
