import FerryHome

/// A key to reach, and how.
package struct Destination: Sendable {
  package var device: Device
  /// An address from the command line. It is then the only one tried, and nothing is discovered.
  package var address: String?
  /// Whether the user named this very key, so that it needs no pairing.
  package var isPinned: Bool = false

  package var label: String { device.label }
  package var isVouchedFor: Bool { isPinned || device.isTrusted }

  package func checkNotBlocked() throws(FerryError) {
    guard device.standing == .blocked else { return }
    throw FerryError(
      .refused, "\"\(device.name)\" is blocked on this device. `ferry forget \(device.id.short)` lifts that.")
  }
}

extension Destination {
  /// For a device chosen from a list. Other apps have no code to compare, so that is all that a user can do.
  init(picked device: Device, in store: Store) {
    self.init(device: store.device(device.id, calling: device.name), isPinned: !device.id.abilities.pairs)
  }
}
