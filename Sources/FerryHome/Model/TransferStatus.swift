import NearbyPlatform

/// A snapshot of one transfer, for display. Events and `StatusReport` carry it to the terminal, to scripts
/// and to the desktop window. It is a copy, so changing it does not affect the transfer.
package struct TransferStatus: Hashable, Sendable, Codable {
  package enum Direction: String, Sendable, Codable { case outgoing, incoming }

  /// The state of a transfer that has not ended.
  package enum Phase: String, Sendable, Codable {
    /// The transfer is waiting for this device's user to accept or decline it.
    case offered
    /// The transfer is waiting for the other device, its user or its disk. The status's `reason` gives the
    /// cause.
    case waiting
    case active
    case paused
  }

  /// The `reason` of a transfer that the other device has paused.
  package static let pausedThere: String = "paused on the other device"

  /// The short ID that names the transfer in commands such as `ferry cancel`. It is the same on both devices,
  /// and across restarts.
  package let id: String
  package let direction: Direction
  package var name: String
  /// The item's path in the outbox, or the path that was queued, escaped for printing.
  package var item: String?
  package var peer: Device
  package var phase: Phase = .waiting
  package var reason: String?
  package var bytes: Int64 = 0
  /// The size in bytes, or nil if it is unknown, as for a stream.
  package var total: Int64?
  /// The number of files, folders and symlinks in the item.
  package var entryCount: Int = 0
  /// The number of entries that are not folders, or nil until the source has been scanned.
  package var fileCount: Int?
  /// The numbers of files sent and not sent. Only the `delivered` and `received` events set it.
  package var counts: FileCounts?
  /// The estimated number of files that an offered update would move from the inbox to `Replaced`. It is nil
  /// for any other transfer.
  package var movesAside: Int?
  /// The rate over the last few seconds, without the bytes that a resume skipped. It is nil until it has been
  /// measured.
  package var bytesPerSecond: Int64?
  /// The number of items in the offer that holds this item.
  package var listSize: Int?
  /// The links that have carried content of this transfer's offer in the last moments.
  package var carriers: [CarrierStatus]?

  package init(id: String, direction: Direction, name: String, peer: Device, total: Int64? = nil) {
    self.id = id
    self.direction = direction
    self.name = name
    self.peer = peer
    self.total = total
  }
}
