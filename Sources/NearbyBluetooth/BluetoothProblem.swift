/// Why Bluetooth cannot be used on this machine, in words for the user. Dialling throws it, and `ferry doctor`
/// explains it.
package enum BluetoothProblem: Error, Equatable, CustomStringConvertible {
  case noDaemon, noAdapter, blocked, off, noLowEnergy
  case refused(String)

  package var summary: String {
    switch self {
    case .noDaemon: "the Bluetooth daemon is not running"
    case .noAdapter: "this machine has no Bluetooth adapter"
    case .blocked: "Bluetooth is blocked by rfkill or flight mode"
    case .off: "Bluetooth is turned off"
    case .noLowEnergy: "the Bluetooth adapter lacks Low Energy"
    case .refused(let cause): "BlueZ refuses: \(cause)"
    }
  }

  package var remedy: String {
    switch self {
    case .noDaemon: "Install bluez, and run `systemctl start bluetooth`."
    case .noAdapter, .noLowEnergy: "Plug in an adapter for Bluetooth 4.0 or later."
    case .blocked: "Leave flight mode, or run `rfkill unblock bluetooth`."
    case .off: "Turn it on in the system's settings, or run `bluetoothctl power on`."
    case .refused: "Check that the system bus lets this user call org.bluez."
    }
  }

  package var description: String { "\(summary). \(remedy)" }
}
