import NearbyPlatform
import NearbyWire

/// One entry of the history, which describes how a transfer ended. `Store` keeps the records, and `ferry
/// history` and the desktop window list them.
package struct HistoryRecord: Hashable, Sendable {
  /// The way in which a transfer ended. The raw values are stored in the database.
  package enum Outcome: String, Sendable {
    case delivered, received, declined, cancelled, failed
    /// The transfer arrived, but some of its entries were left out.
    case partial
  }

  /// The exact path or text that arrived, without escapes or truncation.
  package enum Content: Hashable, Sendable {
    case path(LocalPath)
    case text(String)
  }

  /// When the transfer ended, in seconds since 1970.
  package let time: Int64
  package let direction: TransferStatus.Direction
  /// The other device, with the name and standing that it had when the transfer ended.
  package let peer: Device
  package let name: String
  package let bytes: Int64
  package let outcome: Outcome
  /// What the history shows beside the outcome: why a transfer failed, where in the inbox it was stored, or
  /// the start of a text message. It is escaped for printing.
  package let detail: String?
  package var content: Content?
  /// The first words of the item if it is a text, and otherwise nil.
  package var title: String?
  /// The transfer's files. The list is empty unless `Store.history` was called with `listingFiles`.
  package var files = FileList()
  /// The transfer's ID followed by the version of its source. The key lets Ferry recognise a repeated
  /// receipt.
  let key: [UInt8]?

  /// The transfer's ID as `ferry status` and the events show it. It is nil for a record from before version
  /// 0.3, whose key has another length.
  package var transfer: String? {
    guard let key, key.count == HomeLimits.historyKeyBytes else { return nil }
    return hexadecimal(key.prefix(HomeLimits.transferIDBytes))
  }

  package init(
    time: Int64, direction: TransferStatus.Direction, peer: Device, name: String, bytes: Int64,
    outcome: Outcome, detail: String?, content: Content? = nil, key: [UInt8]? = nil
  ) {
    self.time = time
    self.direction = direction
    self.peer = peer
    self.name = name
    self.bytes = bytes
    self.outcome = outcome
    self.detail = detail
    self.content = content
    self.key = key
  }
}
