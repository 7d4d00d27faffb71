/// Bounds on what a home keeps. docs/internals/storage.md lists those a user can meet.
package enum HomeLimits {
  static let nameBytes: Int = 63
  /// Room for a name of the greatest length with every byte escaped.
  static let shownNameLength: Int = 256
  static let shortIDLength: Int = 8
  static let rememberedAddresses: Int = 4
  static let formerKeys: Int = 4
  package static let historyRecords: Int = 10_000
  /// Strangers' offers that came to nothing are counted apart, and so are those that arrived.
  static let historyOfRefusals: Int = 100
  static let historyDetailLength: Int = 4096
  /// Whole texts, and paths that needed escapes.
  package static let historyOriginals: Int = 50
  /// The file lists in the history: the most for one record, and for all that are longer than a few files'.
  static let historyListBytes: Int = 4 << 20
  package static let historyListsBytes: Int = 32 << 20
  static let shortListBytes: Int = 512
  static let titleLength: Int = 40
  static let waitingHooks: Int = 100_000
  /// How many hooks `status` lists, and how many entries of `Replaced` it measures, without `--all`.
  package static let listedHooks: Int = 1000
  package static let measuredEntries: Int = 20_000
  static let historyKeyBytes: Int = 24
  /// How much of a transfer's ID is shown.
  package static let transferIDBytes: Int = 5
  static let notedKeys: Int = 100
  /// A home that has been on this many travels by design, as in a container that is made anew for each run.
  static let notedMachines: Int = 3
  /// How long the doctor mentions a new key or machine.
  static let changeMemory: Duration = .seconds(14 * 86400)
}
