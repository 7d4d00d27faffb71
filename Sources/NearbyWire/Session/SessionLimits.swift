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

  /// The payload of any frame but a message or a record, and of every frame before a link is made.
  package static let controlBytes: Int = 64 << 10
  package static let messageBytes: Int = 1 << 20
  package static let recordBytes: Int = 260 << 10
  /// With its header and tag, this fits the smallest IPv6 link without fragments.
  package static let datagramBytes: Int = 1180
  /// As many AES blocks as RFC 8446 allows one key would fill 2^28 of the largest datagrams.
  package static let datagramsPerKey: UInt64 = 1 << 26

  /// Charged for each message and record on top of its size, so that tiny ones cannot exhaust memory.
  package static let itemOverhead: Int = 128
  package static let messageWindow: Int = 2 << 20
  /// The credit a channel opens with. It holds a full record, so data follows the open with no round trip.
  package static let initialWindow: Int = 320 << 10
  /// Fills 1.3 Gbit/s at 50 ms of round trip.
  package static let channelWindow: Int = 8 << 20
  /// Shared by a connection's channels once there are more than four.
  package static let connectionWindow: Int = 32 << 20
  /// Open channels that each side may have started.
  package static let channels: Int = 128
  /// A writer waits while its channel has this much queued.
  package static let queuedBytes: Int = 512 << 10
  /// Replies owed to a peer that does not read them.
  package static let queuedControlFrames: Int = 8192

  package static let heartbeatInterval: Duration = .seconds(2)
  /// A peer is dead after this many whole intervals of silence.
  package static let silentIntervals: Int = 4
}
