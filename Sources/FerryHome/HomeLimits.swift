/// The limits on what a home stores and lists. docs/internals/storage.md must list each limit that a user can
/// reach.
package enum HomeLimits {
  /// The most bytes in the name of a trusted device or a group.
  static let nameBytes: Int = 63
  /// The most Unicode scalars in a device's printable name. The longest valid name fits even with every byte
  /// escaped.
  static let shownNameLength: Int = 256
  static let shortIDLength: Int = 8
  static let rememberedAddresses: Int = 4
  static let formerKeys: Int = 4
  /// The most history records in each partition, except the partition of strangers' failed offers.
  package static let historyRecords: Int = 10_000
  /// The most history records of strangers' offers that did not arrive. They have their own limit, so that
  /// they cannot push out other records.
  static let historyOfRefusals: Int = 100
  static let historyDetailLength: Int = 4096
  /// The number of newest history records that keep their exact content: a whole text, or a path that needed
  /// escapes.
  package static let historyOriginals: Int = 50
  /// The most bytes in the file list of one history record.
  static let historyListBytes: Int = 4 << 20
  /// The most bytes in all of the history's file lists that are longer than `shortListBytes`.
  package static let historyListsBytes: Int = 32 << 20
  /// The size up to which a file list is kept for as long as its history record.
  static let shortListBytes: Int = 512
  /// The most Unicode scalars in the title of a text.
  static let titleLength: Int = 40
  static let waitingHooks: Int = 100_000
  /// The most `on-receive` jobs that `ferry status` reads without `--all`.
  package static let listedHooks: Int = 1000
  /// The most entries of a `Replaced` folder that `ferry status` measures without `--all`.
  package static let measuredEntries: Int = 20_000
  /// The length of a `HistoryRecord.key`.
  static let historyKeyBytes: Int = 24
  /// The number of leading bytes of a transfer's ID that users see, in hexadecimal.
  package static let transferIDBytes: Int = 5
  static let notedKeys: Int = 100
  /// The number of machines after which Ferry stops warning that a home has moved. Such a home moves by
  /// design, as in a container that is created for each run.
  static let notedMachines: Int = 3
  /// How long `ferry doctor` keeps reporting that the home has a new key or is on a new machine.
  static let changeMemory: Duration = .seconds(14 * 86400)
}
