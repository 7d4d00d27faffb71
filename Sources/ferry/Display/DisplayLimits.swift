enum DisplayLimits {
  /// Bars are drawn no more often than this, and a transfer that ends sooner never shows one.
  static let frameInterval: Duration = .milliseconds(100)
  static let barRows: Int = 12
  static let filesPerQueue: Int = 3
  /// Up to this many items get a line each. More get a summary, unless the user asks for all.
  static let namedItems: Int = 10
  /// Plain progress lines start this far apart, and thin out so that a long transfer does not flood a log.
  static let firstPlainInterval: Duration = .seconds(1)
  static let longestPlainInterval: Duration = .seconds(15)
  /// A smaller transfer is over too soon for its start to deserve a line.
  static let announcedSize: Int64 = 1_000_000
  /// Entries of an offer that are shown unasked.
  static let offerPreview: Int = 8
  static let historyRows: Int = 50
  static let pickerRows: Int = 500
  /// How soon after its event a question must come, for what was typed in between to count.
  static let announcementTime: Duration = .seconds(1)
  /// Characters in one typed line.
  static let lineLength: Int = 4000
  /// How long a command may take to stop after a signal.
  static let stopSeconds: Int = 5
}
