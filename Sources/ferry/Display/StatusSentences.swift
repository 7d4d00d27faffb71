import FerryHome
import NearbyPlatform

extension String {
  /// Returns this reason without a leading `name: `. A reason from another device starts with that device's
  /// name, which is redundant in a sentence that already names the device.
  func unquoted(from name: String) -> String {
    hasPrefix(name + ": ") ? String(dropFirst(name.count + 2)) : self
  }
}

extension TransferStatus {
  /// A sentence that describes this transfer as an offer, such as "bob wants to send a.mov (3.4 GB)."
  var offerText: String {
    "\(peer.label) wants to \(movesAside == nil ? "send" : "update") \(name) (\(extent))."
  }
  /// A sentence with the commands that accept or decline this offer.
  var answerHint: String {
    "Answer with `ferry accept \(id)` or `ferry decline \(id)`."
      + (peer.id.isVisitor ? " With --visit, accepting covers the whole visit." : "")
  }
}

extension ServiceStatus {
  /// The lines that describe a running service, for its start and for `ferry status`.
  var summary: [String] {
    let listening: String? = port.map { port in
      "\(inbox == nil ? "Listening" : "Receiving") as \"\(printable(name))\" on port \(port)"
        + (visibility?.level == .off ? ", hidden" : "")
        + (inbox.map { ", into \($0)" } ?? "")
    }
    let visibilityLines: [String] = visibility.flatMap { $0.remedy == nil ? nil : $0.lines } ?? []
    return [listening, outbox.map { "Watching \($0)" }].compactMap { $0 } + visibilityLines
      + gateways.sorted { $0.key < $1.key }.map { "Serving \($0.key): \($0.value)" }
  }
}
