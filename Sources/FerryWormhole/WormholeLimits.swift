/// The limits and timeouts of wormholes. Those that a user can run into are also listed in
/// docs/reference/limits.md, which must be kept in step.
enum WormholeLimits {
  // MARK: Servers

  /// How long it may take to find and connect to a server. With `answerTime`, it is short enough that a dial
  /// can name the cause before its own time runs out.
  static let connectTime: Duration = .seconds(5)
  /// The head start that each of a server's addresses gets on the next.
  static let addressStagger: Duration = .milliseconds(250)
  static let serverAddresses: Int = 4
  /// How long the mailbox server may take to answer a request.
  static let replyTime: Duration = .seconds(15)
  /// The silence after which the mailbox server is pinged, which also keeps a NAT's mapping alive.
  static let quietTime: Duration = .seconds(50)
  /// How long a command waits at its end, so that its last messages reach the mailbox.
  static let closingTime: Duration = .seconds(2)
  /// How many times longer than usual a service waits between tries, since volunteers run the servers.
  static let backoffFactor: Int = 8
  /// The most characters that are shown of a server's or another client's own words.
  static let quotedLength: Int = 500

  // MARK: Codes

  static let codeBytes: Int = 1024
  /// How long an entered code waits for a sign of the side that gave it out.
  static let lonelyTime: Duration = .seconds(5)
  /// How long the other side may take for a step that needs no user.
  static let stepTime: Duration = .seconds(60)
  /// The largest message of a code's mailbox. It holds the longest text, escaped and in hexadecimal.
  static let messageBytes: Int = 13 << 20
  /// The most messages that are taken from the other side. A transfer needs five.
  static let messages: Int = 12

  // MARK: Meetings

  static let noteBytes: Int = 64 << 10
  /// How long a call waits for the other Ferry's answer.
  static let answerTime: Duration = .seconds(6)
  /// How long after an unanswered call no other is posted, unless the other Ferry shows itself.
  static let absenceTime: Duration = .seconds(300)
  static let concurrentCalls: Int = 16
  /// How many seconds two paired devices use one mailbox. The server keeps every note while it is in use.
  static let mailboxSeconds: Int64 = 86400

  // MARK: Transit

  static let directHints: Int = 16
  static let relayHints: Int = 2
  /// The head start that direct connections get on the relay.
  static let directHeadStart: Duration = .milliseconds(200)
  /// How long direct connections are tried when no relay answers.
  static let directTime: Duration = .seconds(3)
  static let transitTime: Duration = .seconds(30)
  /// The most incoming connections whose handshakes run at once.
  static let handshakes: Int = 16

  // MARK: Other clients

  static let sentRecordBytes: Int = 128 << 10
  static let receivedRecordBytes: Int = 4 << 20
  static let archiveMembers: Int = 500_000
  /// The largest list of an archive's members, in bytes.
  static let archiveDirectoryBytes: Int64 = 128 << 20
  /// How much larger than its content an archive may be, for each file.
  static let memberOverhead: Int64 = 10 << 10
}
