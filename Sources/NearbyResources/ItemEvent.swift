import Nearby

/// The progress or the outcome of one item of an offer. `Outcome` is a `Receipt` at the sender and an
/// `Arrival` at the receiver.
package enum ItemEvent<Outcome: Sendable>: Sendable {
  /// The receiver holds `bytes` of the item. An item that arrives quickly may have no progress event.
  case progress(ResourceID, bytes: Int64)
  case delivered(ResourceID, Outcome)
  case failed(ResourceID, NearbyError)
}

/// A callback that receives batches of item events, possibly on several threads. It must not block.
package typealias ItemListener<Outcome: Sendable> = @Sendable ([ItemEvent<Outcome>]) -> Void

/// A callback that receives batches of item events at the receiver, possibly from several tasks. The transfer
/// waits until the callback returns.
package typealias ArrivalListener = @Sendable ([ItemEvent<Arrival>]) async -> Void
