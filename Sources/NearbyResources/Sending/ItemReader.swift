import NearbyWire

/// Reads the content for one request, and vouches that each file was unchanged when it was read.
///
/// An item that fails is dropped and reads as zeros, so that the others go on.
struct ItemReader {
  /// The request was for one item alone, which has failed.
  struct NothingLeft: Error {}

  /// The items that were read, or should have been. The last is the current one.
  private(set) var numbers: [Int] = []
  private let items: OutgoingItems
  private let isForOneItem: Bool
  private var reader: SourceReader?

  init(_ items: OutgoingItems, within span: Range<Int64>) {
    self.items = items
    isForOneItem = items.number(at: span.lowerBound) == items.number(at: span.upperBound - 1)
  }

  mutating func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int64) throws {
    var done: Int = 0
    while done < buffer.count {
      let position: Int64 = offset + Int64(done)
      let content: Range<Int64> = try turn(to: position)
      let count: Int = min(buffer.count - done, Int(content.upperBound - position))
      let part: UnsafeMutableRawBufferPointer = .init(rebasing: buffer[done..<done + count])
      if try attempt({ try $0?.read(into: part, at: position - content.lowerBound) }) == nil {
        part.initializeMemory(as: UInt8.self, repeating: 0)
      }
      done += count
    }
  }

  mutating func isHole(_ range: Range<Int64>) throws -> Bool {
    let content: Range<Int64> = try turn(to: range.lowerBound)
    guard range.upperBound <= content.upperBound else { return false }
    let part: Range<Int64> = range.lowerBound - content.lowerBound..<range.upperBound - content.lowerBound
    return try attempt { try $0?.isHole(part) } == true
  }

  /// Must follow the last read.
  mutating func checkUnchanged() throws { try attempt { try $0?.checkUnchanged() } }

  /// Makes the item at `offset` the current one, and returns where it lies.
  private mutating func turn(to offset: Int64) throws -> Range<Int64> {
    let next: Int = items.number(at: offset)
    if next != numbers.last {
      try checkUnchanged()
      numbers.append(next)
      reader = SourceReader(items.trees[next])
    }
    return items.content(of: next)
  }

  /// Nil if the current item has failed, now or before.
  @discardableResult
  private mutating func attempt<Result>(_ step: (inout SourceReader?) throws -> Result?) throws -> Result? {
    guard let number = numbers.last else { return nil }
    if items.failure(of: number) == nil {
      do {
        return try step(&reader)
      } catch let failure as TransferFailure {
        items.drop(number, because: failure)
      }
    }
    if isForOneItem { throw NothingLeft() }
    return nil
  }
}
