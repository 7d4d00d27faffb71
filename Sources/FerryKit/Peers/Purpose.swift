import FoundationEssentials
import Nearby

/// Why one Ferry invites another. It is the invitation's context.
package enum Purpose: String, Sendable {
  case transfer = "ferry/1 transfer"
  case pair = "ferry/1 pair"
  case probe = "ferry/1 probe"

  /// An empty context is a transfer, so that any program built on the libraries can send to Ferry.
  init?(context: Data) {
    self.init(rawValue: context.isEmpty ? Self.transfer.rawValue : String(decoding: context, as: UTF8.self))
  }

  var context: Data { Data(rawValue.utf8) }
}

/// The declines that mean "later". Version 1 of the protocol marks them only by these words, so they are read
/// once, here, and are typed errors from then on.
enum Postponement: String, CaseIterable {
  case notReceiving = "not taking transfers just now"
  case tooManyOffers = "too many offers are waiting for an answer there"

  static func translating(_ error: any Error, to code: NearbyError.Code = .unreachable) -> any Error {
    guard let error = error as? NearbyError, error.code == .declined,
      allCases.contains(where: { error.message.contains($0.rawValue) })
    else { return error }
    return NearbyError(code, error.message)
  }
}
