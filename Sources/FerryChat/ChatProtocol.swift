import FerryKit
import FoundationEssentials

/// The constants and limits of the chat protocol, which `Chat` and `ChatInviter` share. A message is the
/// bytes of one line, sent reliably to every member.
package enum ChatProtocol {
  /// The reason for an invitation, sent as its context. A new message format needs new raw values, which an
  /// older chat declines.
  enum Purpose: String {
    case join = "ferry-chat/1 join"
    /// Opens a session of two devices that only derives a pairing code. The inviter thus verifies the device
    /// before that device can read the group's messages.
    case identify = "ferry-chat/1 identify"
    /// Tests whether a chat listens at an address. A chat declines this invitation at once.
    case knock = "ferry-chat/1 knock"

    var context: Data { Data(rawValue.utf8) }
  }

  /// The chat's discovery type. With its own type and port, a chat can run beside the service of the same
  /// home.
  static let serviceType: String = "ferry-chat"
  package static let defaultPort: UInt16 = 23781

  /// The most bytes in one message. A longer line is sent as several messages.
  package static let messageBytes: Int = 16 << 10
  /// The most invitations that may wait for the user, and the most `identify` sessions that may be open.
  static let waitingInvitations: Int = 8
  /// The most codes that a chat derives for strangers. Each code gives a man in the middle one guess.
  static let shownCodes: Int = 10
  /// How long an invitation waits for a user to answer.
  static let answerTime: Duration = .seconds(120)
  /// How long the report that a member has left is delayed. Messages arrive on a separate sequence, and the
  /// delay lets the member's last messages be shown first.
  static let lastWordsTime: Duration = .milliseconds(200)

  /// The timeout for `knock` and `identify` invitations, which are answered without a user.
  static let knockTime: Duration = .seconds(3)
  /// How often a chat reloads the known devices and the visibility.
  static let reloadInterval: Duration = .seconds(1)
}
