import NearbyPlatform

/// One transfer at one moment.
package struct TransferStatus: Hashable, Sendable, Codable {
  package enum Direction: String, Sendable, Codable { case outgoing, incoming }

  package enum Phase: String, Sendable, Codable {
    /// Waiting for this device's user to accept or decline.
    case offered
    /// Waiting for the other device, its user or its disk; `reason` says which.
    case waiting
    case active
    case paused
  }

  package static let pausedThere: String = "paused on the other device"

  /// A few characters to name it in `ferry cancel` and the like. Both devices show the same, across restarts.
  package let id: String
  package let direction: Direction
  package var name: String
  /// Printable: where it lies in the outbox, or the path that was queued.
  package var item: String?
  package var peer: Device
  package var phase: Phase = .waiting
  package var reason: String?
  package var bytes: Int64 = 0
  /// Nil for a stream.
  package var total: Int64?
  /// Files, folders and links.
  package var entryCount: Int = 0
  /// The entries that are not folders, once the source has been read.
  package var fileCount: Int?
  /// Only in the event with which it arrives.
  package var counts: FileCounts?
  /// In the question about an update: about how many of the inbox's files it would move to `Replaced`.
  package var movesAside: Int?
  /// Over the last few seconds, leaving out what a resume skipped. Nil until measured.
  package var bytesPerSecond: Int64?
  /// How many items were offered together with this one, itself included.
  package var listSize: Int?
  /// What has carried it, or the offer that it is in, in the last moments.
  package var carriers: [CarrierStatus]?

  package init(id: String, direction: Direction, name: String, peer: Device, total: Int64? = nil) {
    self.id = id
    self.direction = direction
    self.name = name
    self.peer = peer
    self.total = total
  }
}

/// One line in the list of what an offer holds.
package struct OfferedEntry: Hashable, Sendable, Codable {
  package enum Kind: String, Sendable, Codable { case file, folder, link }

  package let path: LocalPath
  package let size: Int64
  package let kind: Kind
  /// Where a link points.
  package let target: LocalPath?
  package let isExecutable: Bool

  package init(
    path: LocalPath, size: Int64, kind: Kind = .file, target: LocalPath? = nil, isExecutable: Bool = false
  ) {
    self.path = path
    self.size = size
    self.kind = kind
    self.target = target
    self.isExecutable = isExecutable
  }

  /// The path, with what a user should know of it before accepting.
  package var label: String {
    path.description + (target.map { " -> \($0)" } ?? "") + (isExecutable ? "  (executable)" : "")
  }
}

/// The whole list of an offer, converted as it is read so that a long one is not held twice.
package struct OfferedEntries: RandomAccessCollection, Sendable {
  package let startIndex: Int = 0
  package let endIndex: Int
  private let entry: @Sendable (Int) -> OfferedEntry

  package init(count: Int, entry: @escaping @Sendable (Int) -> OfferedEntry) {
    endIndex = count
    self.entry = entry
  }

  package init(_ entries: [OfferedEntry]) { self.init(count: entries.count) { entries[$0] } }

  package subscript(position: Int) -> OfferedEntry { entry(position) }
}

/// Paths cross the control socket as bytes, since they need not be text.
extension LocalPath: Codable {
  public init(from decoder: any Decoder) throws { self.init(bytes: try [UInt8](from: decoder)) }
  public func encode(to encoder: any Encoder) throws { try bytes.encode(to: encoder) }
}
