import Nearby

extension Refusal {
  /// The message without its capital letter and full stop, for use as a transfer's failure reason.
  var reason: String { message.prefix(1).lowercased() + message.dropFirst().dropLast() }

  /// Translates an error from writing to the inbox into the refusal for the client, and the failure reason
  /// for this device's user.
  static func storage(_ error: any Error) -> (refusal: Refusal, reason: String) {
    if (error as? NearbyError)?.code == .declined {
      return (Refusal(403, "The receiver declined."), "\(error)")
    }
    guard (error as? NearbyError)?.code == .noSpace else {
      return (Refusal(500, "The receiver could not save the file."), "\(error)")
    }
    // The engine's own message says that the transfer will resume, which is not true of a gateway's sender.
    let reason: String = "the inbox lacks the space. Free some, then have it sent again"
    return (Refusal(507, "The receiver does not have enough free space."), reason)
  }
}
