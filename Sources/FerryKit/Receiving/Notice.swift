import FerryHome
import NearbyPlatform

/// An event that deserves a desktop notification. `DesktopNotifier` shows it, or sends it to the window. Its
/// `summary` and `body` are free of control characters, but are not escaped as markup.
package enum Notice: Sendable, Codable {
  case offer(TransferStatus)
  case pairing(PairingRequest)
  /// A drop of `count` items has arrived. `first` is the name of the first item, and `path` is that item's
  /// location.
  case arrival(from: Device, first: String, count: Int, path: LocalPath?)
  /// A text has arrived. The string is exactly what the sender wrote, and may hold control characters.
  case text(String, from: Device)
  /// The service could not send `count` items, of which `first` is the first, and will not retry.
  case failure(to: Device, first: String, count: Int, reason: String)
  /// A transfer needs a hotspot, for which the Wi-Fi must leave a network.
  case hotspot(with: Device, leaving: String)

  package var summary: String {
    switch self {
    case .offer(let offer): "\(offer.movesAside == nil ? "Offer" : "Update") from \(offer.peer.label)"
    case .pairing(let request): "\(request.device.label) asks to pair"
    case .arrival(let sender, _, _, _), .text(_, let sender): "Received from \(sender.label)"
    case .failure(let receiver, _, _, _): "Not sent to \(receiver.label)"
    case .hotspot(let device, _): "A transfer with \(device.label) needs a hotspot"
    }
  }

  package var body: String {
    switch self {
    case .offer(let offer):
      offer.name + (offer.total.map { " (\(formattedSize($0))\(offer.updateNote))" } ?? "")
    case .pairing: ""
    case .hotspot(_, let network): "To let the Wi-Fi leave \"\(network)\" for it, run `ferry hotspot allow`."
    case .arrival(_, let first, let count, _): first + (count > 1 ? " and \(count - 1) more" : "")
    case .failure(_, let first, let count, let reason):
      first + (count > 1 ? " and \(count - 1) more" : "") + ": " + printable(reason)
    case .text(let text, _): printable(text.utf8.prefix(KitLimits.notificationLength * 4))
    }
  }

  /// The body for a notification without buttons, which adds the command that answers an offer or a request
  /// to pair.
  var bodyWithCommand: String {
    switch self {
    case .offer(let offer): "\(body). Answer with: ferry accept \(offer.id)"
    case .pairing(let request): "Run: ferry pair, or ferry decline \(request.device.id.short)"
    case .arrival, .text, .failure, .hotspot: body
    }
  }

  /// Truncates `text` and escapes it for a notification's body, which the desktop parses as markup.
  package static func markup(of text: String) -> String {
    let escapes: [Unicode.Scalar: String] = ["&": "&amp;", "<": "&lt;", ">": "&gt;"]
    return text.unicodeScalars.prefix(KitLimits.notificationLength).map { escapes[$0] ?? String($0) }.joined()
  }
}
