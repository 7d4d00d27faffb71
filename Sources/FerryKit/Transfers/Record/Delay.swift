import Nearby

/// Why an open transfer is not making progress.
indirect enum Delay: Equatable, Sendable {
  case deviceAway, awaitingConsent, slowToBegin
  case failure(NearbyError)
  /// A reason in free text, which is shown to the user as it is.
  case note(String)

  static let settling = Delay.note("settling")

  var message: String {
    switch self {
    case .deviceAway: "waiting for the device to appear"
    case .awaitingConsent: "waiting to be accepted"
    case .slowToBegin: "waiting for the device to begin"
    case .failure(let error): error.message
    case .note(let words): words
    }
  }

  /// Returns whether this delay is the same as `earlier`. Failures are compared by code, because retries
  /// repeat a failure in slightly different words.
  func repeats(_ earlier: Delay?) -> Bool {
    guard case .failure(let new) = self, case .failure(let old) = earlier else { return self == earlier }
    return new.code == old.code
  }
}
