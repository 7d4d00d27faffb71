import Nearby
import NearbyPlatform
import NearbyResources

/// One scanned file, read from front to back. Its last bytes are withheld if it changed meanwhile, so a
/// mixture of two versions never looks complete.
final class SourceFile: Download {
  let length: Int64
  private let file: File
  private let index: Int
  private let source: SourceTree
  private var position: Int64 = 0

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
