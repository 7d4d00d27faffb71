/// The sizes and intervals that the terminal output and the prompts use.
enum DisplayLimits {
  /// The shortest time between two redraws of the progress bars. A transfer that ends sooner never shows a
  /// bar.
  static let frameInterval: Duration = .milliseconds(100)
  /// The most terminal rows that the progress bars use.
  static let barRows: Int = 12
  /// The most transfers that are shown beneath the bar of one drop.
  static let filesPerQueue: Int = 3
  /// The most items that get a line each. More items get a summary, unless the user asks for all of them.
  static let namedItems: Int = 10
  /// The first interval between progress lines when there are no bars. The interval then grows, so that a
  /// long transfer does not flood a log.
  static let firstPlainInterval: Duration = .seconds(1)
  static let longestPlainInterval: Duration = .seconds(15)
  /// The size in bytes from which a transfer's start gets its own line. A smaller transfer ends too soon to
  /// need one.
  static let announcedSize: Int64 = 1_000_000
  /// The number of an offer's entries that its question lists at first.
  static let offerPreview: Int = 8
  /// The number of transfers that `ferry history` shows on a terminal by default.
  static let historyRows: Int = 50
  /// The most devices that the device picker lists.
  static let pickerRows: Int = 500
  /// The longest time between the event that announces a question and the question itself for which keys
  /// typed in between are kept.
  static let announcementTime: Duration = .seconds(1)
  /// The most Unicode scalars in one typed line.
  static let lineLength: Int = 4000
  /// The number of seconds that a command may take to stop after a signal, before the process exits anyway.
  static let stopSeconds: Int = 5
}
