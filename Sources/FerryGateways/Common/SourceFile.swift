import Nearby
import NearbyPlatform
import NearbyResources

/// Reads one scanned file from front to back, for a browser's download or an upload to a LocalSend device. If
/// the file has changed since the scan, the read of its last bytes throws. A mixture of two versions
/// therefore never reaches the receiver as a complete file.
final class SourceFile: Download {
  let length: Int64
  private let file: File
  private let index: Int
  private let source: SourceTree
  private var position: Int64 = 0

  /// Opens the file at `index` of the source's manifest. Throws if it has changed since the scan.
  init(_ index: Int, of source: SourceTree) throws {
    self.index = index
    self.source = source
    file = try source.open(index)
    length = source.manifest[index].size
    try source.checkUnchanged(index, file)
  }

  var remaining: Int64 { length - position }

  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    let count = Int(min(Int64(buffer.count), remaining))
    let filled: Int
    do {
      filled = try file.read(into: .init(rebasing: buffer[..<count]), at: position)
    } catch {
      throw NearbyError(.sourceUnreadable, "\(error)")
    }
    if filled < count || position + Int64(count) == length { try source.checkUnchanged(index, file) }
    guard filled == count else {
      throw NearbyError(.sourceUnreadable, "\"\(file.path)\" is shorter than its size says")
    }
    position += Int64(count)
    return count
  }

  func skip(_ count: Int64) -> Int64 {
    position += count
    return count
  }
}
