import NearbyPlatform

/// Who can find this device on a network. A wider level is the greater.
package enum Visibility: String, Sendable, Codable, CaseIterable, Comparable {
  /// It advertises nothing.
  case off
  /// It advertises a tag that only paired devices recognise.
  case trusted
  /// It advertises its name and ID.
  case everyone

  package static func < (left: Visibility, right: Visibility) -> Bool {
    allCases.drop { $0 != left }.dropFirst().contains(right)
  }
}

/// The level in force on one network, and why.
package struct NetworkVisibility: Hashable, Sendable, Codable {
  package enum Reason: String, Sendable, Codable {
    case chosen, hidden, pairing, attended, cable, offline, joining
    case firstNetwork = "first-network"
    case otherNetwork = "other-network"
  }

  package let interface: String
  /// The key of the `LocalNetwork`.
  package let network: String
  package let level: Visibility
  package let reason: Reason
  /// When a level that was chosen for a while ends, in seconds since 1970.
  package var until: Int64?

  /// Such as `visible to everyone on eth0 (10.0.0.0/24): Ferry first ran on this network`.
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

/// Who sees this device and why, as `status`, `visibility`, `doctor` and the window tell it.
package struct VisibilityReport: Hashable, Sendable, Codable {
  package var networks: [NetworkVisibility] = []
  /// The trusted devices that this one shares no secret with yet, and that cannot recognise its tag.
  package var unmet: [String] = []

  package init() {}

  /// The widest level on any network.
  package var level: Visibility { networks.map(\.level).max() ?? .off }

  /// What a user who is not seen can do about it. Nil if everyone sees the device everywhere.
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

  /// The event `visibility`. Its `visible` says whether strangers see the device on any network.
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
