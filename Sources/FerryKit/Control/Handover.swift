import NearbyPlatform

/// The content that the window passes to the running service to be sent, in a `ControlRequest.send`.
package enum Handover: Sendable, Codable {
  /// Files or folders. The paths must be absolute, because the service has another working directory.
  case paths([LocalPath])
  case text(String)

  var payload: Payload {
    switch self {
    case .paths(let paths): .paths(paths, name: nil)
    case .text(let text): .text(text)
    }
  }
}
