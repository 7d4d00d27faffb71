import NearbyBluetooth
import NearbyPlatform

extension Presence {
  /// Whether the command has a reason to ask unknown devices on Bluetooth who they are.
  struct Search {
    /// How long a search lasts after it was last asked for, which is longer than any retry's delay.
    static let time: Duration = .seconds(60)

    /// Whether the command browses all the time, as the service does.
    var isStanding: Bool = false
    var end: ContinuousClock.Instant = .now
  }

  /// Records that the command browses from now on, whether or not anyone is looking for a device.
  package func noteStandingBrowse() { search.update { $0.isStanding = true } }

  /// Records that a user or a waiting item is looking for a device.
  package func noteSearch() { search.update { $0.end = .now + Search.time } }

  /// Returns once the command may connect to unknown devices on Bluetooth, which shows the adapter's address.
  @Sendable func waitUntilLooking() async throws {
    try await race(
      { try await self.search.wait { !$0.isStanding || .now < $0.end } },
      { try await self.revision.wait { _ in self.bluetoothLevel == .everyone } })
  }

  /// Why this device can find no other at all, or nil if it has a network or Bluetooth, or is confined to
  /// chosen interfaces.
  package var isolation: String? {
    get async {
      guard home.settings.interfaces.isEmpty, NetworkInterface.usable(among: []).isEmpty,
        let problem = await BluetoothAdapter.problem
      else { return nil }
      return "this device is on no network, and \(problem.summary)"
    }
  }

  /// The level of visibility on Bluetooth.
  package var bluetoothLevel: Visibility {
    let policy: VisibilityPolicy = policy
    return policy.bluetoothLevel(beside: policy.levels(on: networks.current.value))
  }
}

extension VisibilityPolicy {
  /// Returns the level on Bluetooth, given the level on each network.
  ///
  /// Bluetooth reaches whoever is near, like a network that the device has never been on. So being open on a
  /// network at home does not open it, and being hidden on any network hides it.
  func bluetoothLevel(beside networks: [NetworkVisibility]) -> Visibility {
    if isPairing { return .everyone }
    let decided: [NetworkVisibility] = networks.filter { [.chosen, .hidden, .joining].contains($0.reason) }
    if decided.contains(where: { $0.level == .off }) || (networks.isEmpty && hiddenAfter != nil) {
      return .off
    }
    let chosen: [NetworkVisibility] = networks.filter { $0.reason == .chosen }
    if chosen.contains(where: { $0.level == .trusted }) { return .trusted }
    return isAttended || chosen.contains { $0.until != nil } ? .everyone : .trusted
  }
}
