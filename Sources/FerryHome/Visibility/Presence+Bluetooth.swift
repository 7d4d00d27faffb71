extension Presence {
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
