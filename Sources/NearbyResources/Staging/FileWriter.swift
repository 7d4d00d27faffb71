import NearbyPlatform

/// Writes one staged file, leaving holes for zeros and starting write-back as it goes.
struct FileWriter {
  private static let holeBytes: Int = 4096

  let file: File
  private let isSparse: Bool
  /// Written since write-back was last started.
  private var dirty: Range<Int64>?

  /// A file that `isSparse` is searched for holes block by block; others only chunk by chunk.
  init(_ file: File, isSparse: Bool) {
    self.file = file
    self.isSparse = isSparse
  }

  mutating func write(_ bytes: UnsafeRawBufferPointer, at offset: Int64) throws(SystemError) {
    var start: Int = 0
    while start < bytes.count {
      let (end, isZeros): (Int, Bool) = run(in: bytes, from: start, offset: offset)
      let range: Range<Int64> = offset + Int64(start)..<offset + Int64(end)
      if isZeros && range.count >= Self.holeBytes && file.isHole(range) {
        // The size is how a resumed transfer knows that these zeros have arrived.
        if try file.status().size < range.upperBound { try file.resize(to: range.upperBound) }
      } else {
        try file.write(UnsafeRawBufferPointer(rebasing: bytes[start..<end]), at: range.lowerBound)
      }
      start = end
    }
    dirty =
      min(dirty?.lowerBound ?? offset, offset)..<max(dirty?.upperBound ?? 0, offset + Int64(bytes.count))
    if let dirty, dirty.count >= EngineLimits.writeBackBytes { startWriteBack() }
  }

  mutating func startWriteBack() {
    // Small files are cheaper to leave for the one flush at the end.
    if let dirty, dirty.count >= EngineLimits.writeBackBytes / 16 { file.startWriteBack(dirty) }
    dirty = nil
  }

  /// The end of the run of zero, or of other, blocks that begins at `start`.
  private func run(in bytes: UnsafeRawBufferPointer, from start: Int, offset: Int64) -> (
    end: Int, isZeros: Bool
  ) {
    guard isSparse else { return (bytes.count, isAllZeros(bytes)) }
    var end: Int = start
    var kind: Bool?
    while end < bytes.count {
      let next: Int = min(
        end + Self.holeBytes - Int((offset + Int64(end)) % Int64(Self.holeBytes)), bytes.count)
      let isZeros: Bool = isAllZeros(UnsafeRawBufferPointer(rebasing: bytes[end..<next]))
      guard kind ?? isZeros == isZeros else { break }
      (end, kind) = (next, isZeros)
    }
    return (end, kind ?? false)
  }
}
