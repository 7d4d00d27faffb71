/// The size limits and delays of multicast DNS discovery.
enum DiscoveryLimits {
  /// The maximum length of one TXT string, which DNS prefixes with a single length byte.
  static let textStringBytes: Int = 255
  /// The maximum size of a TXT record. This much fits in the largest multicast DNS packet beside the
  /// service's other records.
  static let textBytes: Int = 8000
  /// The maximum number of service instances that one browser tracks, counted once for each interface and IP
  /// version. The system daemon allows each client 1,024 objects.
  static let sightings: Int = 1000
  /// The maximum number of service names to try in a row when other programs on the same daemon have taken
  /// them.
  static let renames: Int = 100
  /// The delay before the back end is replaced. It gives a restarting daemon time to return before the
  /// embedded responder takes over.
  static let reconnectDelay: Duration = .seconds(1)
  /// The longest delay between retries while the back end cannot be started or browsing keeps failing.
  static let longestReconnectDelay: Duration = .seconds(60)
  /// The delay before reacting to a network change, so that the burst of changes from a link that comes up is
  /// handled once.
  static let changeDelay: Duration = .milliseconds(100)
  /// How long a known service has to answer again after the back end restarts, before it is reported as
  /// removed.
  static let rediscoveryTime: Duration = .seconds(5)
}
