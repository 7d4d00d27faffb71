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

  /// Turns Bluetooth on for a node that has paired devices, and may advertise a tag.
  package mutating func useBluetooth(with privacy: BluetoothPrivacy) {
    usesBluetooth = false
    media.append(BluetoothMedium(privacy: privacy))
  }
}

extension Address {
  /// The name of the Bluetooth medium, with which its addresses begin.
  package static let bluetooth: String = "bluetooth"

  /// Returns whether `text` is an address on Bluetooth.
  package static func isBluetooth(_ text: String) -> Bool { text.hasPrefix(bluetooth + "=") }

  /// The time that a dial of this address needs beyond the usual. A node hears a call only in its next scan.
  package var callingTime: Duration {
    host.hasPrefix("\(Self.bluetooth)=\(BluetoothPrivacy.placePrefix)")
      ? BluetoothLimits.scanRest + BluetoothLimits.scanTime : .zero
  }
}
