/// The bounds of the transfer protocol. Both sides enforce them, so they are part of the format.
package enum ResourceLimits {
  /// Files, folders and links in one transfer.
  package static let entries: Int = 2_000_000
  /// Items in one shared offer.
  package static let items: Int = 65_536
  /// All names and link targets of one transfer together.
  package static let nameBytes: Int = 128 << 20
  /// Folders within folders.
  package static let depth: Int = 256
  package static let nameLength: Int = 255
  package static let symlinkTargetLength: Int = 4095
  package static let contentBytes: Int64 = 1 << 60
  /// The content of one data record, before and after compression.
  package static let chunkBytes: Int = 256 << 10
  /// What a sender puts in one record of entries, digests or chunk descriptions.
  package static let pageBytes: Int = 64 << 10
  package static let rangesPerRequest: Int = 8192
  /// Requests that may be outstanding on one channel to a sender that announces `links`.
  package static let pipelinedRequests: Int = 16
  /// The span of one digest when copies are compared.
  package static let blockBytes: Int64 = 1 << 20
  /// Content-defined chunks average `1 << bits` bytes.
  package static let chunkingBits: ClosedRange<Int> = 10...19
  /// Zstandard may refer back `1 << windowLog` bytes.
  package static let windowLog: Int = 21
  /// Zstandard streams that one transfer may interleave. Each costs the receiver a window.
  package static let compressionLanes: Int = 2
  package static let reasonBytes: Int = 4096
  /// The paths that a receipt lists. Further ones are only counted.
  package static let receiptBytes: Int = 128 << 10
  package static let textBytes: Int = 1 << 20
}
