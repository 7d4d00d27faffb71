import NearbyPlatform
import NearbyWire

/// How one transfer ended.
package struct HistoryRecord: Hashable, Sendable {
  package enum Outcome: String, Sendable {
    case delivered, received, declined, cancelled, failed
    /// Something was left out.
    case partial
  }

  /// What arrived, exactly as it is.
  package enum Content: Hashable, Sendable {
    case path(LocalPath)
    case text(String)
  }

  /// Seconds since 1970.
  package let time: Int64
  package let direction: TransferStatus.Direction
  /// As it was known then.
  package let peer: Device
  package let name: String
  package let bytes: Int64
  package let outcome: Outcome
  /// Printable: the reason, the path in the inbox, or the start of a text.
  package let detail: String?
  package var content: Content?
  /// The first words of a text.
  package var title: String?
  /// `Store.history` reads it only for a search.
  package var files = FileList()
  /// The transfer's ID and then the version of its source, so that a repeated receipt is recognised.
  let key: [UInt8]?

  /// As `ferry status` and the events gave it. Nil in a record from before version 0.3, whose key is longer.
  package var transfer: String? {
    key.flatMap {
      $0.count == HomeLimits.historyKeyBytes ? hexadecimal($0.prefix(HomeLimits.transferIDBytes)) : nil
    }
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
