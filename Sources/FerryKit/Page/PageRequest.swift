import FerryHome

/// A control request about the page, which `PageClient` sends and `PageServer` answers. A command that cannot
/// serve the page closes the connection without a reply.
enum PageRequest: Sendable, Codable {
  /// Turns the page on. The reply is `done`, with the page's URLs.
  case open
  case close
  /// Subscribes to the list of visitors. A `visitors` reply comes at once and after each change.
  case watchVisitors
  /// Shows a handout on a visitor's page. The client repeats the request after each change to the handout,
  /// and the server closes the connection when the visitor leaves.
  case show(handout: Handout, visitor: DeviceID)
  /// Accepts a visitor's waiting offer and the rest of that visit. The reply is `done` if the offer was
  /// waiting.
  case acceptVisit(transfer: String)
  /// Asks whether the user has confirmed a visitor's code. A `done` reply means yes, and no reply means no.
  case isConfirmed(visitor: DeviceID)
  case noteConfirmed(visitor: DeviceID)
}
