/// Keeps one membership's reliable messages in order and delivered exactly once, with back-pressure, across
/// any number of connections. `MembershipMachine` owns it.
///
/// Messages are numbered by counting. The sender keeps each message until the receiving application has taken
/// it, and each new connection begins with both sides stating how many they have received.
package struct MessageLedger: Sendable {
  private var unacknowledged = Queue<[UInt8]>()
  private var unacknowledgedCost: Int = 0
  private var acknowledged: UInt64 = 0
  private var transmitted: UInt64 = 0

  package private(set) var received: UInt64 = 0
  private var consumed: UInt64 = 0
  /// The cost of the received messages that have not been acknowledged.
  private var heldCost: Int = 0
  /// The part of `heldCost` that the application has already taken.
  private var consumedCost: Int = 0
  private var owesAcknowledgement: Bool = false

  package init() {}

  /// Returns what a message or record of `size` bytes counts for in flow control.
  package static func cost(ofSize size: Int) -> Int { size + SessionLimits.itemOverhead }

  /// The cost of the messages that the application has yet to take.
  package var unreadCost: Int { heldCost - consumedCost }

  /// Queues `message`. Returns false, without queueing it, if the window is full.
  package mutating func send(_ message: [UInt8]) -> Bool {
    let cost: Int = Self.cost(ofSize: message.count)
    guard unacknowledgedCost + cost <= SessionLimits.messageWindow else { return false }
    unacknowledged.append(message)
    unacknowledgedCost += cost
    return true
  }

  package mutating func nextFrame() -> SessionFrame? {
    if owesAcknowledgement {
      owesAcknowledgement = false
      heldCost -= consumedCost
      consumedCost = 0
      return .acknowledge(consumed)
    }
    guard let message = unacknowledged[Int(transmitted - acknowledged)] else { return nil }
    transmitted += 1
    return .message(message)
  }

  package mutating func handleMessage(size: Int) throws(WireError) {
    let cost: Int = Self.cost(ofSize: size)
    guard heldCost + cost <= SessionLimits.messageWindow else {
      throw WireError("it sent messages beyond its window")
    }
    heldCost += cost
    received += 1
  }

  package mutating func handleAcknowledgement(_ count: UInt64) throws(WireError) {
    guard count >= acknowledged, count <= transmitted else {
      throw WireError("it acknowledged messages never sent")
    }
    while acknowledged < count, let message = unacknowledged.popFirst() {
      unacknowledgedCost -= Self.cost(ofSize: message.count)
      acknowledged += 1
    }
  }

  /// Records that the application took the oldest unread message. Returns whether an acknowledgement is due.
  package mutating func consume(size: Int) -> Bool {
    consumed += 1
    consumedCost += Self.cost(ofSize: size)
    // Less than a quarter of the window stays unacknowledged, which leaves the sender room for the largest
    // message.
    if consumedCost >= SessionLimits.messageWindow / 4 { owesAcknowledgement = true }
    return owesAcknowledgement
  }

  /// Starts a new connection, on which the peer reports that it has received `count` messages. Later messages
  /// are sent again.
  package mutating func resume(peerReceived count: UInt64) throws(WireError) {
    guard count >= acknowledged, count <= transmitted else {
      throw WireError("it resumed from a message never sent")
    }
    transmitted = count
    // The last acknowledgement may have been lost with the old connection.
    owesAcknowledgement = consumed > 0
  }
}
