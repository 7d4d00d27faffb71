/// The numbers that both ends of a session must agree on. Changing one changes the protocol.
package enum SessionLimits {
  package static let version: Int = 1
  package static let nameBytes: Int = 63
  package static let serviceBytes: Int = 15
  package static let contextBytes: Int = 60 << 10
  package static let reasonBytes: Int = 512
  package static let streamNameBytes: Int = 255
  package static let capabilities: Int = 64
  package static let addresses: Int = 16

  /// The largest payload of any frame but a message or a record, and of every frame before the peer is a
  /// member.
  package static let controlBytes: Int = 64 << 10
  package static let messageBytes: Int = 1 << 20
  package static let recordBytes: Int = 260 << 10
  /// The largest unreliable message. With its header and tag, it fits the smallest IPv6 MTU without
  /// fragmentation.
  package static let datagramBytes: Int = 1180
  /// The number of datagrams that one key encrypts. RFC 8446's limit for an AES-GCM key would allow 2^28 of
  /// the largest.
  package static let datagramsPerKey: UInt64 = 1 << 26

  /// The bytes that each message and record counts for besides its size, so that tiny ones cannot exhaust
  /// memory.
  package static let itemOverhead: Int = 128
  /// The most cost of reliable messages that may be unacknowledged.
  package static let messageWindow: Int = 2 << 20
  /// The credit with which a channel opens. It covers a full record, so data can follow the `open` without a
  /// round trip.
  package static let initialWindow: Int = 320 << 10
  /// The most credit that one channel is granted. It sustains 1.3 Gbit/s at a round trip of 50 ms.
  package static let channelWindow: Int = 8 << 20
  /// The credit that a connection's channels share equally once there are more than four.
  package static let connectionWindow: Int = 32 << 20
  /// The most channels that one side may have opened and that are not yet closed.
  package static let channels: Int = 128
  /// A writer waits while its channel has this much queued.
  package static let queuedBytes: Int = 512 << 10
  /// The most control frames that may be queued for a peer that does not read.
  package static let queuedControlFrames: Int = 8192

  package static let heartbeatInterval: Duration = .seconds(2)
  /// A peer is dead after this many whole intervals of silence.
  package static let silentIntervals: Int = 4
}
