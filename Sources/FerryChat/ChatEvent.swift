import FerryHome

/// Something that happens in a chat.
package enum ChatEvent: Sendable {
  case ready(name: String, port: UInt16)
  /// A device that is not trusted invites us, and waits for `Chat.answer`.
  case invited(by: Device)
  /// A device that does not trust us wants its user to compare this code before it invites us.
  case code(String, from: Device)
  case joined(Device)
  /// The bytes are as they were sent, and not printable.
  case message([UInt8], from: Device)
  case left(Device)
  /// What the other commands report too: warnings and failures.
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
