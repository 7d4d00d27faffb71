import FerryHome

/// A device to connect to, with what the user specified about reaching it. `Resolver` produces it from a PEER
/// operand, and the sending and pairing code dial it.
package struct Destination: Sendable {
  package var device: Device
  /// The address given on the command line, if any. Only that address is then dialled, and discovery is not
  /// used.
  package var address: String?
  /// Whether the user specified this exact device, as by its full ID, so that it needs no pairing.
  package var isPinned: Bool = false

  package var label: String { device.label }
  /// Whether Ferry may send to the device without pairing first.
  package var isApproved: Bool { isPinned || device.isTrusted }

  package func checkNotBlocked() throws(FerryError) {
    guard device.standing == .blocked else { return }
    throw FerryError(
      .refused, "\"\(device.name)\" is blocked on this device. `ferry forget \(device.id.short)` lifts that.")
  }
}

extension Destination {
  /// Creates the destination for a device that the user picked from a list. A device that cannot pair, such
  /// as a LocalSend app, is pinned, because picking it is the only approval that a user can give.
  init(picked device: Device, in store: Store) {
    self.init(device: store.device(device.id, calling: device.name), isPinned: !device.id.abilities.pairs)
  }
}
