import Nearby

extension Refusal {
  /// The message as a clause, for this device's own user.
  var reason: String { message.prefix(1).lowercased() + message.dropFirst().dropLast() }

  /// A failure of the inbox, as the client is told it and as this device's user is.
  static func storage(_ error: any Error) -> (refusal: Refusal, reason: String) {
    if (error as? NearbyError)?.code == .declined {
      return (Refusal(403, "The receiver declined."), "\(error)")
    }
    guard (error as? NearbyError)?.code == .noSpace else {
      return (Refusal(500, "The receiver could not save the file."), "\(error)")
    }
    // The engine's own message promises a resume, which a gateway's sender will not make.
    let reason: String = "the inbox lacks the space. Free some, then have it sent again"
    return (Refusal(507, "The receiver does not have enough free space."), reason)
  }
}
