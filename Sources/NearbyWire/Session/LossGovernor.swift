/// Decides how many further connections a transfer should open on a link that loses packets.
///
/// TCP takes every lost packet for congestion, so one connection leaves most of a lossy link unused.
/// `FurtherConnections` calls `note` every `interval`. The governor does no I/O and reads no clock.
///
/// Further connections must take nothing from other programs. A link that is in demand has a queue, which
/// lengthens the round trip. So connections are added only while there is no queue, and closed once there is.
package struct LossGovernor: Sendable {
  package static let interval: Duration = .milliseconds(100)
  /// The most further connections. It must fit the five bits that `LinkDirections` has for it.
  package static let limit: Int = 23
  private static let firstStep: Int = 13
  /// The number of the last 16 intervals that must have seen a loss. A full queue loses packets in rare
  /// bursts, whereas a bad radio loses them all the time.
  private static let lossyIntervals: Int = 2
  /// The congestion window, in packets, above which losses are too rare to hold a connection back.
  private static let largestWindow: Int = 48

  /// The state of one connection's sending direction.
  package struct Reading: Sendable {
    let roundTrip: Duration
    let leastRoundTrip: Duration
    let window: Int
    let resentPackets: Int
    /// Whether content is waiting for the network. It is not if `--limit` or a disk sets the pace.
    let hasBacklog: Bool

    package init(
      roundTrip: Duration, leastRoundTrip: Duration, window: Int, resentPackets: Int, hasBacklog: Bool
    ) {
      self.roundTrip = roundTrip
      self.leastRoundTrip = leastRoundTrip
      self.window = window
      self.resentPackets = resentPackets
      self.hasBacklog = hasBacklog
    }
  }

  /// The number of further connections that should be open.
  package private(set) var wanted: Int = 0
  /// One bit for each of the last intervals, which is set if a packet was sent again in it.
  private var losses: UInt16 = 0
  private var resentPackets: Int?
  private var leastRoundTrip: Duration = .seconds(3600)
  /// The number of intervals in a row in which the further connections were unwelcome or useless.
  private var unwantedIntervals: Int = 0

  package init() {}

  /// Updates `wanted` from the readings of all connections on the link, including the first.
  package mutating func note(_ readings: [Reading]) {
    guard !readings.isEmpty else { return }
    let resent: Int = readings.reduce(0) { $0 + $1.resentPackets }
    losses = losses << 1 | (resent > resentPackets ?? resent ? 1 : 0)
    resentPackets = resent
    leastRoundTrip = readings.reduce(leastRoundTrip) { min($0, $1.leastRoundTrip) }
    let queueTime: Duration = median(of: readings.map(\.roundTrip)) - leastRoundTrip
    let hasQueue: Bool = queueTime > leastRoundTrip / 3

    // New connections start with a burst, so one interval with a queue closes none. Each further interval
    // closes more than the one before.
    guard losses != 0, !hasQueue else {
      wanted = max(wanted - unwantedIntervals, 0)
      unwantedIntervals += 1
      return
    }
    unwantedIntervals = 0
    let isHeldBack: Bool =
      losses.nonzeroBitCount >= Self.lossyIntervals
      && readings.count(where: \.hasBacklog) * 2 >= readings.count
      && median(of: readings.map(\.window)) <= Self.largestWindow
    let haveAllConnected: Bool = readings.count > wanted
    guard isHeldBack, haveAllConnected, queueTime < leastRoundTrip / 6 else { return }
    wanted = min(wanted == 0 ? Self.firstStep : wanted + 1, Self.limit)
  }

  private func median<Value: Comparable>(of values: [Value]) -> Value { values.sorted()[values.count / 2] }
}
