/// The size, count and time limits of the page and of LocalSend. They bound the memory, threads and time that
/// an unknown client can take up. The manual's pages on browsers and LocalSend list these values, and must
/// change with them.
enum GatewayLimits {
  /// The largest JSON body of one offer.
  static let offerBytes: Int = 16 << 20
  /// The most files that one offer may list.
  static let offerFiles: Int = 50_000
  /// The largest JSON description of a device, in a request or a datagram.
  static let deviceBytes: Int = 8 << 10
  /// The longest name that a LocalSend device may give itself.
  static let aliasBytes: Int = 255
  /// How long a whole JSON body may take to arrive, even if its bytes keep coming.
  static let documentTime: Duration = .seconds(60)

  /// The most offers that one gateway may be reading, asking consent for or receiving at once.
  static let batches: Int = 12
  static let batchesPerAddress: Int = 4
  /// The number of ended batches that are kept, so that a client can still ask for their outcome.
  static let endedBatches: Int = 32
  /// The most files of one batch that may be partly received at once.
  static let partialFiles: Int = 16
  /// How often one file may be uploaded before it fails for good, when Ferry sends and when it receives.
  static let attempts: Int = 3
  /// The most missing files of a batch that are reported by name.
  static let namedOmissions: Int = 20

  /// How long a transfer waits for a browser's next request. It is long because a phone may be locked for a
  /// while.
  static let browserIdle: Duration = .seconds(15 * 60)
  /// How long an incoming LocalSend session waits for the sender's next request.
  static let localSendIdle: Duration = .seconds(120)
  /// How long a LocalSend session waits for a retry once only failed files are left.
  static let localSendRetry: Duration = .seconds(10)

  /// How long a page's URL stays valid without use. The notice in `URLLifetime` says "an hour", and must
  /// change with this value.
  static let urlIdle: Duration = .seconds(3600)

  /// How long a share's download waits for the browser's next range, before it counts as stopped.
  static let nextRangeTime: Duration = .seconds(3)
  /// The most stopped downloads of a share whose progress is remembered, so that they can be resumed.
  static let stoppedDownloads: Int = 256
  /// How long a send stays available after a visitor has downloaded all of it, in case it is fetched again.
  static let refetchTime: Duration = .seconds(5)
  /// The same on Android. Some of its browsers discard their own fetch, ask their user, and then pass the URL to
  /// the system's download manager.
  static let androidRefetchTime: Duration = .seconds(20)

  static let visitors: Int = 32
  static let visitorsPerAddress: Int = 8
  /// How long the page's long poll for handouts is held open when nothing changes.
  static let newsWait: Duration = .seconds(20)
  /// How long a visit lasts without a request. It is long because a phone freezes the page while its user
  /// picks photos.
  static let visitSilence: Duration = .seconds(180)
  /// How long a visitor and its handouts are kept after its page is closed, in case the page is reloading.
  static let reloadTime: Duration = .seconds(3)
  /// How long to wait for another Ferry command to share its listening sockets, or to take a handout's final
  /// state.
  static let neighbourTime: Duration = .seconds(2)

  /// The number of wrong PINs within `lockOut` after which one address is refused.
  static let wrongPINs: Int = 3
  /// The number of wrong PINs within `lockOut` after which every address is refused. A limit for each address
  /// is not enough, because a client on a LAN can take any number of addresses.
  static let wrongPINsInAll: Int = 30
  /// How long a wrong PIN counts towards the limits on wrong PINs.
  static let lockOut: Duration = .seconds(15 * 60)

  /// The most LocalSend devices that discovery lists.
  static let devices: Int = 256
  static let addressesPerDevice: Int = 4
  /// The most LocalSend devices that discovery calls at once to verify their certificates.
  static let probes: Int = 16
  /// How long a LocalSend device may take to answer a request for its description.
  static let probeTime: Duration = .seconds(4)
  /// How long a LocalSend device may take to answer a cancel.
  static let cancelTime: Duration = .seconds(2)
  /// How long an upload to a LocalSend device may make no progress. It allows for the time that the receiver
  /// takes to flush a large file.
  static let uploadStall: Duration = .seconds(120)
  /// The number of files in each generation of `EarlierAttempts`, which keeps checksums and delivery states
  /// for unfinished sends.
  static let rememberedFiles: Int = 2 * offerFiles
  /// The delay before each datagram of one burst of multicast announcements.
  static let announcementPauses: [Duration] = [.zero, .milliseconds(500), .seconds(2)]
  /// How long a LocalSend receiver waits to announce itself again, after another Ferry command on this
  /// machine has announced a temporary identity.
  static let reclaimDelay: Duration = .seconds(1)
}
