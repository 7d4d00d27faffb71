import FerryHome
import NearbyPlatform

/// What is worth a desktop notification. Its summary and body are printable, and not markup.
package enum Notice: Sendable, Codable {
  case offer(TransferStatus)
  case pairing(PairingRequest)
  /// All that a device sent in one go. `first` is the name of its first item, which lies at `path`.
  case arrival(from: Device, first: String, count: Int, path: LocalPath?)
  /// As the sender wrote it.
  case text(String, from: Device)
  /// Items that a service could not send, and will not try again.
  case failure(to: Device, first: String, count: Int, reason: String)

  package var summary: String {
    switch self {
    case .offer(let offer): "\(offer.movesAside == nil ? "Offer" : "Update") from \(offer.peer.label)"
    case .pairing(let request): "\(request.device.label) asks to pair"
    case .arrival(let sender, _, _, _), .text(_, let sender): "Received from \(sender.label)"
    case .failure(let receiver, _, _, _): "Not sent to \(receiver.label)"
    }
  }

  package var body: String {
    switch self {
    case .offer(let offer):
      offer.name + (offer.total.map { " (\(formattedSize($0))\(offer.updateNote))" } ?? "")
    case .pairing: ""
    case .arrival(_, let first, let count, _): first + (count > 1 ? " and \(count - 1) more" : "")
    case .failure(_, let first, let count, let reason):
      first + (count > 1 ? " and \(count - 1) more" : "") + ": " + printable(reason)
    case .text(let text, _): printable(text.utf8.prefix(KitLimits.notificationLength * 4))
    }
  }

  /// The body for a notification that has no buttons.
  var bodyWithCommand: String {
    switch self {
    case .offer(let offer): "\(body). Answer with: ferry accept \(offer.id)"
    case .pairing(let request): "Run: ferry pair, or ferry decline \(request.device.id.short)"
    case .arrival, .text, .failure: body
    }
  }

  /// The start of `text` for a notification's body, which the desktop reads as markup.
  package static func markup(of text: String) -> String {
    let escapes: [Unicode.Scalar: String] = ["&": "&amp;", "<": "&lt;", ">": "&gt;"]
    return text.unicodeScalars.prefix(KitLimits.notificationLength).map { escapes[$0] ?? String($0) }.joined()
  }
}
