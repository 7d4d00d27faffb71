import FerryKit
import FoundationEssentials

/// What chats agree on. A message is one line's bytes, sent reliably to every member.
package enum ChatProtocol {
  /// An invitation's context. A new format gets new words, which an older chat declines.
  enum Purpose: String {
    case join = "ferry-chat/1 join"
    /// A session of two that carries only a pairing code, so that the inviter learns who is there
    /// before that device can hear the group.
    case identify = "ferry-chat/1 identify"
    /// Declined at once, which tells a chat that is there from an address where nothing answers.
    case knock = "ferry-chat/1 knock"

    var context: Data { Data(rawValue.utf8) }
  }

  /// A type and a port of its own let a chat run beside the service of the same home.
  static let serviceType: String = "ferry-chat"
  package static let defaultPort: UInt16 = 23781

  /// A longer line goes as several messages.
  package static let messageBytes: Int = 16 << 10
  static let waitingInvitations: Int = 8
  /// Each code is one guess for a relay in the middle, so a chat shows only so many.
  static let shownCodes: Int = 10
  /// How long an invitation waits for a person to answer.
  static let answerTime: Duration = .seconds(120)
  /// Messages and departures come by separate sequences; this lets a member's last words come first.
  static let lastWordsTime: Duration = .milliseconds(200)

  static let knockTime: Duration = .seconds(3)
  /// How soon a chat follows a change of visibility or trust.
  static let reloadInterval: Duration = .seconds(1)
}
