import Nearby
import NearbyPlatform
import NearbyPlatformStorage

/// Writes one staged file. It leaves holes for runs of zeros, and starts write-back early so that the final
/// flush is short.
///
/// If another program truncates the file meanwhile, either the file stays too short, which the inspection
/// detects, or a write throws. The lost bytes never turn into zeros unnoticed.
struct FileWriter {
  /// The smallest run of zeros that becomes a hole, which is one file system block.
  private static let holeBytes: Int = 4096

  let file: File
  /// The file's size, unless another program has changed it.
  private(set) var size: Int64
  private let isSparse: Bool
  /// Whether to extend the file by appending, which keeps a truncated file short. It is false on NFS and SMB,
  /// where each append would wait for the server.
  private lazy var appends: Bool = !file.isOnNetwork
  /// A non-zero byte near the end of the file. It reveals a truncation even if the file has grown to its old
  /// size again.
  private var sentinel: (offset: Int64, byte: UInt8)?
  /// The range that has been written since write-back was last started.
  private var dirty: Range<Int64>?

  /// Creates a writer for a file that already has `size` bytes. If `isSparse` is true, each block of zeros
  /// becomes a hole. Otherwise only a write that is entirely zeros does.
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
        // A resumed transfer learns from the file's size that these zeros have arrived.
        if size < range.upperBound {
          try checkingNotTruncated { try $0.resize(to: range.upperBound) }
        }
      } else if range.lowerBound == size, size > 0, appends {
        try file.append(part, expectedAt: size)
      } else if range.lowerBound == size {
        try file.write(part, at: size)
      } else {
        if let sentinel, range.contains(sentinel.offset) { self.sentinel = nil }
        try checkingNotTruncated { try $0.write(part, at: range.lowerBound) }
      }
      if range.upperBound > size, let last = part.last, last != 0 { sentinel = (range.upperBound - 1, last) }
      size = max(size, range.upperBound)
      start = end
    }
    let dirtyStart: Int64 = min(dirty?.lowerBound ?? offset, offset)
    let dirtyEnd: Int64 = max(dirty?.upperBound ?? 0, offset + Int64(bytes.count))
    dirty = dirtyStart..<dirtyEnd
    if let dirty, dirty.count >= EngineLimits.writeBackBytes { startWriteBack() }
  }

  /// Asks the kernel to start writing the recently written bytes to disk, and does not wait for it. Less than
  /// 512 KiB is left for the final flush.
  mutating func startWriteBack() {
    // A small amount is cheaper to leave for the final flush.
    if let dirty, dirty.count >= EngineLimits.writeBackBytes / 16 { file.startWriteBack(dirty) }
    dirty = nil
  }

  /// Runs `change`, an operation that could hide a truncation by extending the file. Throws if another
  /// program has truncated the file.
  private func checkingNotTruncated(_ change: (File) throws -> Void) throws {
    guard try size == 0 || file.status().size == size else { throw NearbyError.stagingDisturbed }
    try change(file)
    guard let sentinel else { return }
    var byte: UInt8 = 0
    _ = try withUnsafeMutableBytes(of: &byte) { try file.read(into: $0, at: sentinel.offset) }
    guard byte == sentinel.byte else { throw NearbyError.stagingDisturbed }
  }

  /// Returns the end of the run of blocks in `bytes` that begins at `start`, and whether the run is zeros. A
  /// run has only all-zero blocks, or none. `offset` is the position of `bytes` in the file.
  private func run(in bytes: UnsafeRawBufferPointer, from start: Int, offset: Int64) -> (
    end: Int, isZeros: Bool
  ) {
    guard isSparse else { return (bytes.count, isAllZeros(bytes)) }
    var end: Int = start
    var isRunOfZeros: Bool?
    while end < bytes.count {
      let offsetInBlock = Int((offset + Int64(end)) % Int64(Self.holeBytes))
      let next: Int = min(end + Self.holeBytes - offsetInBlock, bytes.count)
      let isZeros: Bool = isAllZeros(UnsafeRawBufferPointer(rebasing: bytes[end..<next]))
      guard isRunOfZeros == nil || isRunOfZeros == isZeros else { break }
      end = next
      isRunOfZeros = isZeros
    }
    return (end, isRunOfZeros ?? false)
  }
}
