import FoundationEssentials

/// The reason for which one Ferry connects to another. The raw value is sent as the invitation's context, and
/// `InvitationRouter` dispatches on it.
package enum Purpose: String, Sendable {
  case transfer = "ferry/1 transfer"
  case pair = "ferry/1 pair"
  /// The caller only wants to learn the device's key or its `ProbeAnswer`.
  case probe = "ferry/1 probe"
  /// The caller proposes a hotspot, in a `HotspotConversation`.
  case hotspot = "ferry/1 hotspot"

  /// Parses an invitation's context, or returns nil if it is unknown. An empty context means a transfer, so
  /// that any program built on the libraries can send to Ferry.
  init?(context: Data) {
    self.init(rawValue: context.isEmpty ? Self.transfer.rawValue : String(decoding: context, as: UTF8.self))
  }

  var context: Data { Data(rawValue.utf8) }
}
