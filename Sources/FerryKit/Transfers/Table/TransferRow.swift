import FerryHome

/// One transfer's record, with its place in its `DeviceQueue`, its part in its drop and other unstored facts.
///
/// `TransferTable`, its queues and the outbox's scheduler share rows by reference. A row must only be used
/// under the lock of `TransferRegistry`.
final class TransferRow {
  var record: TransferRecord
  var queue: DeviceQueue?
  /// The row's position in `queue`, or nil while the transfer may not be offered.
  var place: DeviceQueue.Place?
  /// What the transfer currently contributes to the totals of its drop.
  var share: Drop.Share?
  /// The links and fellows over which the transfer's content last travelled.
  var carriers: [CarrierStatus]?
  /// The permit under which the latest incoming attempt was admitted.
  var grounds: AttemptPermit?
  /// The number of items in the offer that last included this transfer.
  var listSize: Int32?
  /// Whether the transfer must be the only item of its offer.
  var needsOwnOffer: Bool = false
  /// Whether the row is counted among the transfers for which its queue needs a connection.
  var needsConnection: Bool = false
  var isInStore: Bool = false

  init(_ record: TransferRecord) { self.record = record }
}
