import FoundationEssentials
import NearbyPlatform

/// What two devices say while they agree on a hotspot. Each message is one JSON text, in a connection whose
/// purpose names the protocol's version.
package enum HotspotMessage: Equatable, Sendable, Codable {
  /// What a device's Wi-Fi card can do, with that device's share of the hotspot's key.
  package struct Radio: Equatable, Sendable, Codable {
    package let canHost: Bool
    package let hasFiveGHz: Bool
    package let nonce: UInt64

    package init(canHost: Bool, hasFiveGHz: Bool, nonce: UInt64) {
      self.canHost = canHost
      self.hasFiveGHz = hasFiveGHz
      self.nonce = nonce
    }
  }

  case radio(card: Radio)
  /// The device's user has consented, or need not be asked.
  case willing
  /// The device has its card to itself.
  case claimed
  /// The device hosts or has joined the network of the plan with this number, and listens at `address`.
  case up(plan: Int, address: String)
  case failed(plan: Int, cause: String)
  /// The device will not go on. `isDeclined` says that its user answered no.
  case refused(cause: String, isDeclined: Bool)

  /// Returns nil unless `text` is a message. Its causes become safe to print.
  package init?(_ text: String) {
    guard text.utf8.count <= HotspotLimits.messageBytes,
      let message = try? JSONDecoder().decode(Self.self, from: Data(text.utf8))
    else { return nil }
    self =
      switch message {
      case .failed(let plan, let cause): .failed(plan: plan, cause: printable(cause))
      case .refused(let cause, let isDeclined): .refused(cause: printable(cause), isDeclined: isDeclined)
      default: message
      }
  }

  package var text: String {
    get throws { String(decoding: try JSONEncoder().encode(self), as: UTF8.self) }
  }
}
