/// The limits of the transfer protocol. Both sides enforce them, so changing one changes the protocol.
package enum ResourceLimits {
  /// The most files, folders and symlinks in one offer.
  package static let entries: Int = 2_000_000
  /// The most items in one shared offer.
  package static let items: Int = 65_536
  /// The most bytes of all names and symlink targets in one offer together.
  package static let nameBytes: Int = 128 << 20
  /// The most levels of nesting in a path.
  package static let depth: Int = 256
  package static let nameLength: Int = 255
  package static let symlinkTargetLength: Int = 4095
  package static let contentBytes: Int64 = 1 << 60
  /// The most content in one `data` message, both before and after compression.
  package static let chunkBytes: Int = 256 << 10
  /// The size to which a sender fills one record of entries, digests or chunk descriptions.
  package static let pageBytes: Int = 64 << 10
  package static let rangesPerRequest: Int = 8192
  /// The most requests that may be outstanding on one channel.
  package static let pipelinedRequests: Int = 16
  /// The bytes that one digest covers when two copies of a file are compared.
  package static let blockBytes: Int64 = 1 << 20
  /// The allowed values of `bits` for content-defined chunks, which average `1 << bits` bytes.
  package static let chunkingBits: ClosedRange<Int> = 10...19
  /// Zstandard may refer back `1 << windowLog` bytes.
  package static let windowLog: Int = 21
  /// The most Zstandard streams that one channel may interleave. Each costs the receiver a window of memory.
  package static let compressionLanes: Int = 2
  package static let reasonBytes: Int = 4096
  /// The most bytes of paths and notes that a receipt lists. Further skipped entries are only counted.
  package static let receiptBytes: Int = 128 << 10
  package static let textBytes: Int = 1 << 20
}
