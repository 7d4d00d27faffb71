import Nearby

/// A failure of the inbox, worded for each side.
struct StorageTrouble {
  /// For this device's user.
  let reason: String
  let refusal: Refusal

  init(_ error: any Error) {
    if (error as? NearbyError)?.code == .noSpace {
      // The engine's own message promises a resume, which a gateway's sender will not make.
      reason = "the inbox lacks the space. Free some, then have it sent again"
      refusal = Refusal(507, "The receiver does not have enough free space.")
    } else {
      reason = "\(error)"
      refusal = Refusal(500, "The receiver could not save the file.")
    }
  }
}
