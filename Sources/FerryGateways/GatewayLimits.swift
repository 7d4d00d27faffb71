/// The bounds of both gateways.
enum GatewayLimits {
  /// The JSON of one offer, and the files it may list.
  static let offerBytes: Int = 16 << 20
  static let offerFiles: Int = 50_000
  /// The JSON of a device's description, in a request or a datagram.
  static let deviceBytes: Int = 8 << 10
  static let aliasBytes: Int = 255
  /// How long a JSON body may take to arrive, however steadily it drips.
  static let documentTime: Duration = .seconds(60)

  /// Offers being read, awaiting consent or being received, per gateway.
  static let batches: Int = 12
  static let batchesPerAddress: Int = 4
  /// Ended batches whose outcome a client can still ask for.
  static let endedBatches: Int = 32
  /// Files of one batch that are partly received.
  static let partialFiles: Int = 16
  /// Uploads of one file that may fail a check, on either side.
  static let attempts: Int = 3
  /// How many missing files of a batch are reported by name.
  static let namedOmissions: Int = 20

  /// A browser may be on a phone that was locked for a while.
  static let browserIdle: Duration = .seconds(15 * 60)
  static let localSendIdle: Duration = .seconds(120)
  /// How long a LocalSend session waits for a retry once only failed files are left.
  static let localSendRetry: Duration = .seconds(10)

  /// A link that nobody has used for this long ends. The notice that tells of it says "an hour".
  static let urlIdle: Duration = .seconds(3600)

  static let visitors: Int = 32
  static let visitorsPerAddress: Int = 8
  /// A page that asks for news is answered after this long even if there is none.
  static let newsWait: Duration = .seconds(20)
  /// A phone freezes the page while its user picks photos, so a visit outlasts this much silence.
  static let visitSilence: Duration = .seconds(180)
  /// How long what was sent to a page waits for it to be loaded again.
  static let reloadTime: Duration = .seconds(3)
  /// How long another command may take to answer about the port.
  static let neighbourTime: Duration = .seconds(2)

  static let wrongPINs: Int = 3
  /// Addresses are free on a LAN, so all of them together have a bound too.
  static let wrongPINsInAll: Int = 30
  static let lockOut: Duration = .seconds(15 * 60)

  static let devices: Int = 256
  static let addressesPerDevice: Int = 4
  static let probes: Int = 16
  static let probeTime: Duration = .seconds(4)
  static let cancelTime: Duration = .seconds(2)
  /// An upload's silence. It includes the receiver flushing a large file.
  static let uploadStall: Duration = .seconds(120)
  /// Files of unfinished sends whose checksum and arrival are remembered.
  static let rememberedFiles: Int = 2 * offerFiles
  /// The pauses before each announcement of a burst.
  static let announcementPauses: [Duration] = [.zero, .milliseconds(500), .seconds(2)]
  /// How long after another command's announcement the receiver repeats its own.
  static let reclaimDelay: Duration = .seconds(1)
}
