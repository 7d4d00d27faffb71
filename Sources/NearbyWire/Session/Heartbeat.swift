/// Decides when an idle connection needs a ping, and when a silent one is dead. Each `Connection` has one.
///
/// It counts ticks instead of reading a clock, so a process that was itself suspended does not declare its
/// peers dead.
package struct Heartbeat: Sendable {
  package enum Action: Sendable { case nothing, sendPing, giveUp }

  private var silentTicks: Int = 0
  private var hasSent: Bool = false

  package init() {}

  package mutating func noteReceived() { silentTicks = 0 }
  package mutating func noteSent() { hasSent = true }

  /// Advances by one `SessionLimits.heartbeatInterval`, and returns what the connection should do. The caller
  /// must not report the requested ping with `noteSent`.
  package mutating func tick() -> Action {
    defer { hasSent = false }
    silentTicks += 1
    if silentTicks > SessionLimits.silentIntervals { return .giveUp }
    return hasSent ? .nothing : .sendPing
  }
}
