import FoundationEssentials

/// Why one Ferry invites another. It is the invitation's context.
enum Purpose: String {
  case transfer = "ferry/1 transfer"
  case pair = "ferry/1 pair"
  case probe = "ferry/1 probe"

  /// The reason for declining that tells the inviter to try again later.
  static let notNow: String = "not taking transfers just now"

  /// An empty context is a transfer, so that any program built on the libraries can send to Ferry.
  init?(context: Data) {
    guard
      let purpose = context.isEmpty ? .transfer : Purpose(rawValue: String(decoding: context, as: UTF8.self))
    else { return nil }
    self = purpose
  }

  var context: Data { Data(rawValue.utf8) }
}
