enum DiscoveryLimits {
  /// DNS prefixes each TXT string with one length byte.
  static let textStringBytes: Int = 255
  /// What fits in the largest multicast DNS packet beside the other records.
  static let textBytes: Int = 8000
  /// Instances followed by one browse, counted per interface and IP version. The system daemon
  /// allows a client 1,024 objects.
  static let sightings: Int = 1000
  /// Names tried in a row against other programs using the same daemon.
  static let renames: Int = 100
  /// Lets a restarting daemon come back before the embedded server takes over.
  static let reconnectDelay: Duration = .seconds(1)
  /// The longest wait between attempts while neither back end starts.
  static let longestReconnectDelay: Duration = .seconds(60)
  /// Gathers the burst of changes that one link coming up makes.
  static let changeDelay: Duration = .milliseconds(100)
  /// How long services known before a restart have to answer again before they count as removed.
  static let rediscoveryTime: Duration = .seconds(5)
}
