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
