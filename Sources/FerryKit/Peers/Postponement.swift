import Nearby

/// The reasons for a decline that mean "try again later". Version 1 of the protocol marks such declines only
/// by these texts, so the raw values must not change. `NativeConnection` turns them into errors that are
/// retried.
enum Postponement: String, CaseIterable {
  case notReceiving = "not taking transfers just now"
  case tooManyOffers = "too many offers are waiting for an answer there"

  /// Returns an error with `code` if `error` is a decline that means "try again later". Any other error is
  /// returned unchanged.
  static func translating(_ error: any Error, to code: NearbyError.Code = .unreachable) -> any Error {
    guard let error = error as? NearbyError, error.code == .declined,
      allCases.contains(where: { error.message.contains($0.rawValue) })
    else { return error }
    return NearbyError(code, error.message)
  }
}
