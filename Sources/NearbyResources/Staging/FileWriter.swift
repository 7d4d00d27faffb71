import Nearby
import NearbyPlatform
import NearbyPlatformStorage

/// Writes one staged file, leaving holes for zeros and starting write-back as it goes.
///
/// If another program cuts the file short meanwhile, it stays short or a write throws.
struct FileWriter {
  private static let holeBytes: Int = 4096

  let file: File
  /// The file's size, unless another program has changed it.
  private(set) var size: Int64
  private let isSparse: Bool
  /// On NFS and SMB each append, like each look at the size, would wait for the server.
  private lazy var appends: Bool = !file.isOnNetwork
  /// A byte near the end that is not zero. It is lost if the file is cut short, even if it then grows again.
  private var mark: (offset: Int64, byte: UInt8)?
  /// Written since write-back was last started.
  private var dirty: Range<Int64>?

  /// A file that `isSparse` is searched for holes block by block; others only chunk by chunk.
  init(_ file: File, size: Int64 = 0, isSparse: Bool) {
    self.file = file
    self.size = size
    self.isSparse = isSparse
  }

  mutating func write(_ bytes: UnsafeRawBufferPointer, at offset: Int64) throws {
    var start: Int = 0
    while start < bytes.count {
      let (end, isZeros): (Int, Bool) = run(in: bytes, from: start, offset: offset)
      let range: Range<Int64> = offset + Int64(start)..<offset + Int64(end)
      let part = UnsafeRawBufferPointer(rebasing: bytes[start..<end])
      if isZeros && range.count >= Self.holeBytes && file.isHole(range) {
        // The size is how a resumed transfer knows that these zeros have arrived.
        if size < range.upperBound {
          try checkingUncut { try $0.resize(to: range.upperBound) }
        }
      } else if range.lowerBound == size, size > 0, appends {
        try file.append(part, expectedAt: size)
      } else if range.lowerBound == size {
        try file.write(part, at: size)
      } else {
        if let mark, range.contains(mark.offset) { self.mark = nil }
        try checkingUncut { try $0.write(part, at: range.lowerBound) }
      }
      if range.upperBound > size, let last = part.last, last != 0 { mark = (range.upperBound - 1, last) }
      size = max(size, range.upperBound)
      start = end
    }
    dirty =
      min(dirty?.lowerBound ?? offset, offset)..<max(dirty?.upperBound ?? 0, offset + Int64(bytes.count))
    if let dirty, dirty.count >= EngineLimits.writeBackBytes { startWriteBack() }
  }

  mutating func startWriteBack() {
    // Small files are cheaper to leave for the flush at the end.
    if let dirty, dirty.count >= EngineLimits.writeBackBytes / 16 { file.startWriteBack(dirty) }
    dirty = nil
  }

  /// Makes a change that would hide it if the file had been cut short, and throws if it has been.
  private func checkingUncut(_ change: (File) throws -> Void) throws {
    guard try size == 0 || file.status().size == size else { throw NearbyError.stagingDisturbed }
    try change(file)
    guard let mark else { return }
    var byte: UInt8 = 0
    _ = try withUnsafeMutableBytes(of: &byte) { try file.read(into: $0, at: mark.offset) }
    guard byte == mark.byte else { throw NearbyError.stagingDisturbed }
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
      end = next
      kind = isZeros
    }
    return (end, kind ?? false)
  }
}
