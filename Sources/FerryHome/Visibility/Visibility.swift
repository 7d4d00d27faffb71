import NearbyPlatform

/// The level that decides who can discover this device on a network. A level that reaches more devices
/// compares as greater. The raw values are stored and appear in JSON.
package enum Visibility: String, Sendable, Codable, CaseIterable, Comparable {
  /// The device advertises nothing.
  case off
  /// The device advertises a tag that only its trusted devices can recognise.
  case trusted
  /// The device advertises its name and ID.
  case everyone

  package static func < (left: Visibility, right: Visibility) -> Bool {
    allCases.drop { $0 != left }.dropFirst().contains(right)
  }
}

/// The visibility level in force on one network, and the reason for it.
package struct NetworkVisibility: Hashable, Sendable, Codable {
  /// The rule that decided a network's level. `explanation` words each case for the user.
  package enum Reason: String, Sendable, Codable {
    case chosen, hidden, pairing, attended, cable, offline, joining
    case firstNetwork = "first-network"
    case otherNetwork = "other-network"
  }

  package let interface: String
  /// The `LocalNetwork.key` that identifies the network.
  package let network: String
  package let level: Visibility
  package let reason: Reason
  /// When a level that was chosen with `--for` expires, in seconds since 1970. It is nil for any other level.
  package var until: Int64?

  /// A description for the user, such as `visible to everyone on eth0 (10.0.0.0/24): Ferry first ran on this
  /// network`.
  package var summary: String {
    let audience: String =
      switch level {
      case .everyone: "visible to everyone"
      case .trusted: "visible to trusted devices only"
      case .off: "hidden"
      }
    let end: String = until.map { " until \(formattedLocalTime(secondsSince1970: $0))" } ?? ""
    return "\(audience) on \(printable(interface)) (\(printable(network)))\(end): \(explanation)"
  }

  package var explanation: String {
    switch reason {
    case .chosen: "that was chosen for this network"
    case .hidden: "the setting \"hidden\" is on"
    case .pairing: "`ferry pair` is waiting"
    case .attended: "Ferry is open in a terminal or a window"
    case .cable: "this is a direct cable"
    case .offline: "no network is connected"
    case .joining: "this network is not recognised yet"
    case .firstNetwork: "Ferry first ran on this network"
    case .otherNetwork: "Ferry first ran on another network"
    }
  }
}

/// The visibility of this device on each of its networks. `Presence` computes it, and `ferry status`, `ferry
/// visibility`, `ferry doctor` and the desktop window show it.
package struct VisibilityReport: Hashable, Sendable, Codable {
  package var networks: [NetworkVisibility] = []
  /// The names of the trusted devices that share no secret with this device yet, and so cannot recognise its
  /// tag.
  package var unmet: [String] = []

  package init() {}

  /// The widest level on any network.
  package var level: Visibility { networks.map(\.level).max() ?? .off }

  /// Advice on how to make this device discoverable, or nil if it is visible to everyone on every network.
  package var remedy: String? {
    guard networks.contains(where: { $0.level != .everyone }) else { return nil }
    if networks.contains(where: { $0.reason == .hidden }) {
      return
        "For others to find it, turn that setting off, or run `ferry visibility everyone` while Ferry runs."
    }
    let widening: String = "For others to find it, run `ferry visibility everyone`, perhaps with `--for 10m`."
    guard !unmet.isEmpty, networks.contains(where: { $0.level == .trusted }) else { return widening }
    return "\(unmet.joined(separator: ", ")) cannot recognise this device until the two have connected once. "
      + widening
  }

  package var lines: [String] {
    guard !networks.isEmpty else { return ["This device is on no network."] }
    return networks.map { "This device is \($0.summary)." } + (remedy.map { [$0] } ?? [])
  }

  /// The JSON event `visibility`. Its member `visible` is true if strangers can discover the device on at
  /// least one network.
  package var eventJSON: JSONObject { ["event": "visibility", "visible": level == .everyone] + json }

  package var json: JSONObject {
    let rows: [JSONObject] = networks.map {
      [
        "interface": $0.interface, "network": $0.network, "level": $0.level.rawValue,
        "reason": $0.reason.rawValue, "until": $0.until,
      ]
    }
    return ["level": level.rawValue, "networks": rows]
  }
}
