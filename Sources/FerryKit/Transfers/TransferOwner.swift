import NearbyResources

/// The owner of the sources of outgoing transfers, which is the `Outbox` or an `AttendedSend`.
///
/// A `Courier` asks the owner for the sources to offer, and `TransferRegistry` reports the results to the
/// owner.
protocol TransferOwner: Sendable {
  /// Returns the source of each record, in order, or the error that prevents offering that source.
  func open(_ records: [TransferRecord]) async -> [Result<Resource, any Error>]

  /// Receives updates about the owner's transfers, after they have been stored. This method must not block.
  func receiveUpdates(_ transfers: [(record: TransferRecord, update: OwnerUpdate)])
}
