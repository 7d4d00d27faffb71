import Glibc
import NearbyPlatform
import NearbyPlatformBus

/// A temporary WPA2 network that this machine hosts or joins through NetworkManager.
///
/// Its profile is never saved, and is tied to a connection to the bus that exists only during `run`. However
/// that call or the process ends, NetworkManager deletes the profile, and the card is free to rejoin its network.
package struct Hotspot: Sendable {
  /// The raw values are NetworkManager's names.
  package enum Band: String, Sendable {
    case fiveGHz = "a"
    case twoGHz = "bg"
  }

  package enum Role: Equatable, Sendable {
    /// The network has only IPv6 link-local addresses, so nothing is routed.
    case host(Band)
    /// The network also has DHCP, and NetworkManager shares this machine's other connections with it.
    case hostForPhones
    case guest
  }

  /// How the name of a hotspot's profile begins.
  static let profilePrefix: String = "Ferry hotspot "
  /// NetworkManager's number for an active connection that is up. Higher ones mean that it has ended.
  private static let activatedState: Int64 = 2

  private let key: HotspotKey
  private let role: Role
  private let card: WiFiCard

  package init(_ key: HotspotKey, as role: Role, using loan: WiFiLoan) {
    self.key = key
    self.role = role
    card = loan.card
  }

  /// Brings the network up, runs `body` and takes the network down. Throws `WiFiProblem` if the network does
  /// not come up, or goes down first.
  package func run(_ body: @escaping @Sendable () async throws -> Void) async throws {
    if role != .guest, let problem = card.hostingProblem { throw problem }
    try await NetworkManager.run { manager in
      let reply: [BusValue] = try await manager.root.call(
        "AddAndActivateConnection2", profile, .path(card.path), .path(NetworkManager.noObject),
        .properties(["persist": .string("volatile"), "bind-activation": .string("dbus-client")]))
      let active: BusObject = manager.object(reply.dropFirst().first?.text ?? "", "Connection.Active")
      let limit: Duration = role == .host(.fiveGHz) ? HotspotLimits.fiveGHzTime : HotspotLimits.activationTime
      let state: Int64? = try await within(limit) {
        try await waitForState(of: active, in: manager) { $0 >= Self.activatedState }
      }
      guard state == Self.activatedState else { throw WiFiProblem.failed(failure) }
      try await race(
        body,
        {
          _ = try await waitForState(of: active, in: manager) { $0 != Self.activatedState }
          throw WiFiProblem.left
        },
        {
          // NetworkManager can miss that the host has gone, and then keeps the card off its own network.
          guard role == .guest else { try await untilCancelled() }
          try await card.waitUntilUnlinked()
          throw WiFiProblem.left
        })
    }
  }

  private func waitForState(of active: BusObject, in manager: NetworkManager, where isWanted: (Int64) -> Bool)
    async throws -> Int64
  {
    try await manager.bus.watch(NetworkManager.service) {
      // The object of a connection that has ended is removed.
      let state: Int64 = (try? await active.properties())?["State"]?.integer ?? .max
      try Task.checkCancellation()
      return isWanted(state) ? state : nil
    }
  }

  private var failure: String {
    switch role {
    case .guest: "cannot join \"\(printable(key.name))\": it is out of range, or has another passphrase"
    case .host: "the Wi-Fi card \(card.name) did not start the hotspot"
    case .hostForPhones: "the Wi-Fi card \(card.name) did not start the hotspot, which needs dnsmasq"
    }
  }

  private var profile: BusValue {
    var connection: [String: BusValue] = [
      "id": .string(Self.profilePrefix + printable(key.name)), "type": .string("802-11-wireless"),
      "autoconnect": .bool(false),
    ]
    // A profile that belongs to one user needs no administrator's password.
    if getuid() != 0, let account = getpwuid(getuid()) {
      connection["permissions"] = .strings(["user:\(String(cString: account.pointee.pw_name)):"])
    }
    var wireless: [String: BusValue] = [
      "ssid": .bytes(Array(key.name.utf8)), "mode": .string(role == .guest ? "infrastructure" : "ap"),
    ]
    switch role {
    case .host(.fiveGHz):
      wireless["band"] = .string(Band.fiveGHz.rawValue)
    // Every phone has 2.4 GHz. Left to itself, NetworkManager may pick channel 13, which many countries forbid.
    case .host(.twoGHz), .hostForPhones:
      wireless["band"] = .string(Band.twoGHz.rawValue)
      wireless["channel"] = .uint32(1 + 5 * .random(in: 0...2))
    // The hotspot is newer than the last scan, so the card must ask for it by name.
    case .guest: wireless["hidden"] = .bool(true)
    }
    let withoutWPS: UInt32 = 1
    let sections: [String: [String: BusValue]] = [
      "connection": connection, "802-11-wireless": wireless,
      "802-11-wireless-security": [
        "key-mgmt": .string("wpa-psk"), "psk": .string(key.passphrase), "proto": .strings(["rsn"]),
        "pairwise": .strings(["ccmp"]), "group": .strings(["ccmp"]), "wps-method": .uint32(withoutWPS),
      ],
      "ipv4": ["method": .string(role == .hostForPhones ? "shared" : "disabled")],
      "ipv6": ["method": .string("link-local")],
    ]
    return .array(sections.map { .entry(.string($0.key), .properties($0.value)) }, of: "{sa{sv}}")
  }
}
