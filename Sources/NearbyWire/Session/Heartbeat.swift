/// Keeps a quiet connection alive and notices a dead one.
///
/// It counts ticks instead of reading a clock, so a process that was itself stopped blames nobody.
package struct Heartbeat: Sendable {
  package enum Action: Sendable { case nothing, sendPing, giveUp }

  private var silentTicks: Int = 0
  private var hasSent: Bool = false

  package init() {}

  package mutating func noteReceived() { silentTicks = 0 }
  package mutating func noteSent() { hasSent = true }

  /// Call every `SessionLimits.heartbeatInterval`. The ping it asks for does not count as sending.
  package mutating func tick() -> Action {
    defer { hasSent = false }
    silentTicks += 1
    if silentTicks > SessionLimits.silentIntervals { return .giveUp }
    return hasSent ? .nothing : .sendPing
  }
}
