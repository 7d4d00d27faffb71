/// The limits and timeouts that the parts of FerryKit share. Those that a user can run into are also listed
/// in docs/reference/limits.md, which must be kept in step.
enum KitLimits {
  // MARK: Finding devices

  /// The most nearby devices that are kept in memory. Known devices are kept even beyond this number.
  static let sightings: Int = 1024
  /// How long discovery continues after a device matches a name, in case a second device has the same name.
  static let namesakeWait: Duration = .milliseconds(400)
  /// How long `ferry block`, `ferry trust` and a queued send search for a device that is not yet known.
  static let lookUpTime: Duration = .seconds(4)

  // MARK: Reaching a device

  /// The timeout for making one connection. It covers TCP's third retransmission of the SYN, at 7 s.
  static let dialTime: Duration = .seconds(8)
  /// The least time that a command waits for a device, so that even `--timeout 0` allows one try.
  static let shortestPatience: Duration = .seconds(1)
  /// The most dials to one device that run at once.
  static let concurrentDials: Int = 4
  /// The wait before the first retry. Later waits grow from this value.
  static let firstRetry: Duration = .milliseconds(100)
  /// The longest wait between retries of background work, such as the outbox's.
  static let longestRetry: Duration = .seconds(15)
  /// The longest wait between retries while a user waits for the command, as with `ferry send`.
  static let longestAttendedRetry: Duration = .seconds(2)
  /// How long Ferry waits for a trusted device after another key has appeared under its name or at its
  /// address.
  static let impostorGrace: Duration = .seconds(5)
  /// How long a sender keeps an idle connection open, in case another item follows.
  static let linger: Duration = .seconds(5)
  /// How long a cancelled `ferry send` keeps running so that the receiver can acknowledge the cancel.
  static let cancelAcknowledgementTime: Duration = .seconds(3)
  /// How often `ferry send` starts over when its source changes during the transfer.
  static let rescans: Int = 3
  /// The number of write failures on the receiver after which `ferry send` fails.
  static let attendedWriteFailures: Int = 5
  /// How long a transfer may wait before the wait is reported to the user. Connecting on a LAN takes far
  /// less.
  static let silentWait: Duration = .seconds(1)

  // MARK: Records

  /// How long a record that need not be stored at once stays only in memory. Most transfers finish sooner,
  /// and so cause no write.
  static let saveDelay: Duration = .seconds(5)
  /// How long a steering command waits for a running transfer to stop.
  static let stopTime: Duration = .seconds(3)
  /// How many seconds an interrupted incoming transfer still counts as under way while its sender is away.
  static let interruptedMemory: Int64 = 600
  /// How many seconds a cancel is kept while the other device has not acknowledged it.
  static let untoldCancelMemory: Int64 = 366 * 86400
  /// How many seconds a receiver keeps a cancel that both devices know of.
  static let toldCancelMemory: Int64 = 7 * 86400
  /// The number of records in memory above which another device's steering notes create no new record.
  static let records: Int = 500_000
  /// The most records of interrupted `ferry send` commands that are stored. Older records are deleted.
  static let unfinishedSends: Int = 1000

  // MARK: Receiving

  /// The most incoming connections from all strangers together.
  static let sessionsOfStrangers: Int = 256
  static let sessionsPerDevice: Int = 128
  /// How long a receiver keeps a connection open without an offer.
  static let idleTime: Duration = .seconds(60)
  /// The most offers that may wait for the user's answer at once.
  static let pendingOffers: Int = 64
  static let pendingOffersPerDevice: Int = 16
  /// The most offers from all strangers together that the user is asked about. See `StrangerQuestions`.
  static let questionsOfStrangers: Int = 5
  /// How long a stranger's offer that was not accepted still counts against `questionsOfStrangers`. After a
  /// decline, that stranger's further offers are declined for the same time.
  static let quietTime: Duration = .seconds(60)
  /// How long a stranger that has withdrawn an offer must wait before the user is asked about its next offer.
  static let pauseAfterWithdrawal: Duration = .seconds(3)
  static let steeringChannelsOfStrangers: Int = 64
  /// The most entries that all waiting offers together may hold in memory. A lone offer may exceed this.
  static let pendingEntries: Int = 500_000
  /// The most offers for which `Admission` remembers the list that the user was asked about. Beyond this
  /// number, each question gets a random ID.
  static let askedLists: Int = 10_000
  /// How long an offer waits for the user's answer before it is declined.
  static let offerTime: Duration = .seconds(600)
  /// The longest time between two searches of the inbox for expired partial transfers.
  static let partialSweepInterval: Duration = .seconds(6 * 3600)
  static let concurrentHooks: Int = 4
  static let queuedNotifications: Int = 3
  /// The most Unicode scalars in the body of a desktop notification.
  static let notificationLength: Int = 200

  // MARK: Pairing

  /// The most requests to pair that are held at once.
  static let pairingRequests: Int = 8
  /// How long pairing waits for a user to take up the request or to confirm the code.
  static let pairingTime: Duration = .seconds(300)
  /// The least time between two pairing codes. Each code gives a man in the middle one chance in a million,
  /// so codes are rate-limited.
  static let pairingInterval: Duration = .seconds(2)
  /// How long this device's request to pair may take to connect before the other device's request is used
  /// instead.
  static let crossedPairingWait: Duration = .seconds(3)
  /// How long a connection stays open so that the last message of a pairing or a probe can arrive.
  static let lastMessageTime: Duration = .seconds(5)

  // MARK: Reporting and control

  /// The least time between two progress reports.
  static let progressInterval: Duration = .milliseconds(200)
  /// How long after its last chunk a link still counts as carrying a transfer.
  static let carrierMemory: Duration = .seconds(2)
  /// The gap that ends a drop. Transfers with one device that follow each other more closely form one drop.
  static let dropGap: Duration = .seconds(1)
  /// The period over which a transfer's speed is averaged.
  static let rateWindow: Duration = .seconds(3)
  /// How long after work has ended the pooled buffers are returned to the system.
  static let idleMemoryDelay: Duration = .seconds(1)
  /// How long after that the program's code leaves resident memory too. Mapping it again delays the next
  /// transfer by a few milliseconds.
  static let idleCodeDelay: Duration = .seconds(10)
  /// The most control connections that a command serves at once.
  static let controlClients: Int = 64
  /// The size limit of a control request, which leaves room for 300,000 transfer IDs.
  static let controlRequestBytes: Int = 4 << 20
  /// The size limit of a control reply, which leaves room for all transfers of a status report.
  static let controlReplyBytes: Int = 64 << 20
  /// How long one command waits for another command of the same home.
  static let controlTime: Duration = .seconds(10)
  /// The number of unread events at which a reader's further progress events are discarded.
  static let queuedProgress: Int = 1000
  /// The number of unread events at which all of a reader's further events are discarded.
  static let queuedEvents: Int = 65_536
  /// The most backlog rows in one control reply, and in a status report unless all rows were requested.
  static let listedBacklog: Int = 1000
  /// The most entries of an offer, or events, that go to a control connection in one write.
  static let entriesPerPage: Int = 500
}
