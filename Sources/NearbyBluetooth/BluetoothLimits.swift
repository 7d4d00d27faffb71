/// The limits and times of Bluetooth discovery and streams.
enum BluetoothLimits {
  /// How often a machine without an adapter checks whether one was plugged in.
  static let adapterCheck: Duration = .seconds(60)
  /// The wait after BlueZ or the kernel has refused something, before it is tried again.
  static let retryDelay: Duration = .seconds(5)
  /// The least time between two readings of BlueZ's state, which changes with every advertisement heard.
  static let readingInterval: Duration = .milliseconds(400)

  /// The length of one scan. Scanning costs power and slows 2.4 GHz Wi-Fi, so scans have rests between them.
  static let scanTime: Duration = .seconds(6)
  static let scanRest: Duration = .seconds(14)
  /// The time at the start of browsing in which scans have no rest, since a user is probably waiting.
  static let eagerTime: Duration = .seconds(35)
  /// The number of scans that must miss a node before it counts as gone.
  static let missedScans: Int = 2
  /// The most nodes that one browse follows.
  static let nodes: Int = 64
  /// The most bytes of a node's description. The largest `PairTag` takes about 7,000.
  static let descriptionBytes: Int = 8192
  /// The time to connect and to fetch a description, or for an incoming channel to say what it wants.
  static let greetingTime: Duration = .seconds(10)
  /// The most incoming channels that have not yet said what they want, or are fetching the description.
  static let greetings: Int = 16

  /// How long each of several advertisements is sent. Linux repeats one every 1.28 seconds.
  static let turnTime: Duration = .seconds(2)
  /// How long a node is connectable after a call.
  static let answerTime: Duration = .seconds(15)

  /// How long an unused link is kept.
  static let linkLinger: Duration = .seconds(3)
  /// How long a dialler waits out a link that is being disconnected, and how often it looks.
  static let reopeningTime: Duration = .seconds(6)
  static let reopeningInterval: Duration = .milliseconds(400)

  /// The most bytes of a packet, which is L2CAP's default MTU.
  static let packetBytes: Int = 672
  /// The packets that may be sent ahead of what the other end has read. Both ends must agree on it.
  static let window: Int = 32
  /// The buffer between a node and its channel. It is small, so that a cancel does not wait behind content.
  static let streamBuffer: Int32 = 16 << 10
  /// How long a stream stays open for the other direction after one direction has ended.
  static let closingTime: Duration = .seconds(3)
}
