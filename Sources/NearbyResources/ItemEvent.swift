import Nearby

/// What happened to one item of an offer. `Outcome` is a `Receipt` at the sender and an `Arrival` at the receiver.
package enum ItemEvent<Outcome: Sendable>: Sendable {
  /// The item is in flight. A quick one may have no such event.
  case progress(ResourceID, bytes: Int64)
  case delivered(ResourceID, Outcome)
  case failed(ResourceID, NearbyError)
}

/// Hears of items in groups, perhaps from several threads. It must not block.
package typealias ItemListener<Outcome: Sendable> = @Sendable ([ItemEvent<Outcome>]) -> Void

/// Hears of items at the receiver, perhaps from several tasks. The transfer waits for it.
package typealias ArrivalListener = @Sendable ([ItemEvent<Arrival>]) async -> Void
