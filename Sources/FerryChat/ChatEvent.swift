import FerryHome

/// An event that a `Chat` reports to the `ferry chat` command, which prints it as text or as JSON lines.
package enum ChatEvent: Sendable {
  case ready(name: String, port: UInt16)
  /// A device invites this device to its chat. The invitation waits for `Chat.answer`.
  case invited(by: Device)
  /// A device wants to identify this device before inviting it. The two users compare this code.
  case code(String, from: Device)
  case joined(Device)
  /// A member has sent a line. The bytes are unfiltered, and must be made printable before they are shown.
  case message([UInt8], from: Device)
  case left(Device)
  /// An event that other commands report too, such as a warning or a failure.
  case other(Event)

  package var jsonLines: [JSONObject] {
    switch self {
    case .ready(let name, let port): [["event": "ready", "name": name, "port": Int(port)]]
    case .invited(let device): [["event": "invited"] + device.peerJSON]
    case .code(let code, let device): Event.pairingCode(device, code: code).jsonLines
    case .joined(let device): [["event": "joined"] + device.peerJSON]
    case .message(let bytes, let device):
      [["event": "message", "text": String(decoding: bytes, as: UTF8.self)] + device.peerJSON]
    case .left(let device): [["event": "left"] + device.peerJSON]
    case .other(let event): event.jsonLines
    }
  }
}
