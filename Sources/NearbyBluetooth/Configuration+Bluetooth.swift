import Nearby

extension Node.Configuration {
  /// Whether the node also advertises, browses and connects by Bluetooth LE, so that it finds peers with which
  /// it shares no network. It is off by default.
  ///
  /// Bluetooth is slow, so a peer is dialled on a network first. On a machine without BlueZ, or whose adapter
  /// is off, the node works as it does without this option.
  public var usesBluetooth: Bool {
    get { media.contains { $0 is BluetoothMedium } }
    set {
      media.removeAll { $0 is BluetoothMedium }
      if newValue { media.append(BluetoothMedium()) }
    }
  }
}

extension Address {
  /// The name of the Bluetooth medium, with which its addresses begin.
  package static let bluetooth: String = "bluetooth"

  /// Returns whether `text` is an address on Bluetooth.
  package static func isBluetooth(_ text: String) -> Bool { text.hasPrefix(bluetooth + "=") }
}
