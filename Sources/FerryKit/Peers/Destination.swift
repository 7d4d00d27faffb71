import FerryHome

/// A key to reach, and how.
struct Destination: Sendable {
  var device: Device
  /// An address from the command line. It is then the only one tried, and nothing is discovered.
  var address: String?
  /// Whether the user named this very key, so that it needs no pairing.
  var isPinned: Bool = false

  var label: String { device.label }
}
