import NearbyPlatformBus

/// Why this machine cannot make or join a hotspot, in words for the user. Commands and waiting items show it,
/// and `ferry doctor` explains it. The texts in its cases must be safe to print.
package enum WiFiProblem: Error, Equatable, CustomStringConvertible {
  case noDaemon, noCard, blocked, off, forbidden, busy, left
  case unusable(card: String)
  case cannotHost(card: String)
  /// The card is on a network that NetworkManager would not rejoin if Ferry were killed.
  case noWayBack(network: String)
  /// NetworkManager tried, and did not succeed.
  case failed(String)

  init(_ error: BusError) {
    self = error.isAbsence ? .noDaemon : error.isDenial ? .forbidden : .failed(error.description)
  }

  package var summary: String {
    switch self {
    case .noDaemon: "NetworkManager is not running"
    case .noCard: "there is no Wi-Fi card"
    case .blocked: "Wi-Fi is blocked by rfkill or a hardware switch"
    case .off: "Wi-Fi is turned off"
    case .forbidden: "polkit does not let this user change the Wi-Fi"
    case .busy: "the Wi-Fi is in use for another hotspot"
    case .left: "the Wi-Fi has left the hotspot"
    case .unusable(let card): "NetworkManager cannot use the Wi-Fi card \(card)"
    case .cannotHost(let card): "the Wi-Fi card \(card) cannot host a network"
    case .noWayBack(let network): "the Wi-Fi would not return to \"\(network)\" by itself"
    case .failed(let cause): cause
    }
  }

  package var remedy: String {
    switch self {
    case .noDaemon: "Hotspots need it: install network-manager, or run `systemctl start NetworkManager`."
    case .noCard: "Plug one in or use a cable, and check the setting `interface`."
    case .blocked: "Leave flight mode, or turn the switch on."
    case .off: "Turn it on, or run `nmcli radio wifi on`."
    case .forbidden:
      "Use a session at the machine itself, not ssh. `nmcli general permissions` lists the rights."
    case .busy: "Try again when that has ended."
    case .left: "Its host has ended it or is out of range, or another network was chosen."
    case .unusable:
      "Check that wpa_supplicant is installed, and that `nmcli device` shows the card as managed."
    case .cannotHost: "The other device can host, and this one can join."
    case .noWayBack: "Turn on \"Connect automatically\" for that network, or disconnect from it first."
    case .failed: "`journalctl -u NetworkManager` has the details."
    }
  }

  package var description: String { "\(summary). \(remedy)" }
}
