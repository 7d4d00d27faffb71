/// The service's bounds and waits. docs/reference/service.md lists those a user can meet.
enum KitLimits {
  // Devices.
  static let sightings: Int = 1024
  /// How long to listen for a second device of the same name before settling on the first.
  static let namesakeWait: Duration = .milliseconds(400)
  /// How long `block` and `trust` look for a device that is not yet known.
  static let lookUpTime: Duration = .seconds(4)

  // Reaching a device.
  /// Covers TCP's third retransmission of the opening packet, at 7 s.
  static let dialTime: Duration = .seconds(8)
  static let shortestPatience: Duration = .seconds(1)
  static let concurrentDials: Int = 4
  static let firstRetry: Duration = .milliseconds(100)
  static let longestRetry: Duration = .seconds(15)
  /// While a user waits for `ferry send`.
  static let longestAttendedRetry: Duration = .seconds(2)
  /// How long the real device may take to appear once another key has turned up in its place.
  static let impostorGrace: Duration = .seconds(5)
  /// An idle connection is kept this long for the next item.
  static let linger: Duration = .seconds(5)
  /// How long a cancelled `send` stays to tell a receiver that has not heard of it.
  static let tellingTime: Duration = .seconds(3)
  /// A source that changes under `ferry send` is read again this many times.
  static let rescans: Int = 3
  static let attendedWriteFailures: Int = 5
  /// A connection on a LAN takes far less, so a shorter wait is not worth a message.
  static let silentWait: Duration = .seconds(1)

  // Records. The times that are plain numbers are in seconds.
  /// Most transfers are over by then, and are never written down.
  static let saveDelay: Duration = .seconds(5)
  /// How long a steering command waits for a running transfer to stop.
  static let haltTime: Duration = .seconds(3)
  /// How long an incoming transfer whose sender is away still counts as under way.
  static let interruptedMemory: Int64 = 600
  /// How long a cancel is kept for a device that has not heard of it, and by a receiver after it has.
  static let untoldCancelMemory: Int64 = 366 * 86400
  static let toldCancelMemory: Int64 = 7 * 86400
  /// Beyond this many records, no other device can make this one begin another.
  static let records: Int = 500_000
  static let unfinishedSends: Int = 1000

  // Receiving.
  static let sessionsOfStrangers: Int = 256
  static let sessionsPerDevice: Int = 128
  /// A connection is closed after this long without an offer.
  static let idleTime: Duration = .seconds(60)
  static let pendingOffers: Int = 64
  static let pendingOffersPerDevice: Int = 16
  static let questionsOfStrangers: Int = 5
  /// How long a stranger's question that was not accepted still counts, and a decline stands.
  static let quietTime: Duration = .seconds(60)
  static let pauseAfterWithdrawal: Duration = .seconds(3)
  static let steeringChannelsOfStrangers: Int = 64
  /// Waiting offers hold their lists in memory. One offer alone may exceed this.
  static let pendingEntries: Int = 500_000
  /// Beyond this many offers that were not accepted, each question gets an ID of its own.
  static let askedLists: Int = 10_000
  static let offerTime: Duration = .seconds(600)
  static let partialSweepInterval: Duration = .seconds(6 * 3600)
  static let concurrentHooks: Int = 4
  static let queuedNotifications: Int = 3
  static let notificationLength: Int = 200

  // Pairing.
  static let pairingRequests: Int = 8
  static let pairingTime: Duration = .seconds(300)
  /// A relay gets one guess in a million per code, so codes are not given out freely.
  static let pairingInterval: Duration = .seconds(2)
  /// How long our own request may take to connect before the other side's is taken instead.
  static let crossedPairingWait: Duration = .seconds(3)
  /// How long a last message may take to be read before its connection is closed.
  static let farewellTime: Duration = .seconds(5)

  // Reporting and control.
  static let progressInterval: Duration = .milliseconds(200)
  /// How long after its last chunk a link still counts as carrying a transfer.
  static let carrierMemory: Duration = .seconds(2)
  /// Work with one device that follows within this time counts as one job.
  static let jobGap: Duration = .seconds(1)
  static let rateWindow: Duration = .seconds(3)
  static let idleMemoryDelay: Duration = .seconds(1)
  static let controlClients: Int = 64
  /// A request has room for 300,000 IDs, and a reply for the transfers of a whole status.
  static let controlRequestBytes: Int = 4 << 20
  static let controlReplyBytes: Int = 64 << 20
  static let controlTime: Duration = .seconds(10)
  /// For one reader: how far behind it may be before progress is dropped, and before any event is.
  static let queuedProgress: Int = 1000
  static let queuedEvents: Int = 65_536
  static let listedBacklog: Int = 1000
  static let entriesPerPage: Int = 500
}
