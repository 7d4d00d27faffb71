import NearbyWire

/// Reads the content for one request, across the items of an offer, and checks that each file is unchanged
/// since the scan.
///
/// `ContentServer` and `BlockDigests` use it. An item that cannot be read is marked as failed and reads as
/// zeros, so that the other items can continue. If the request covers only that item, reading throws
/// `OnlyItemFailed` instead.
struct ItemReader {
  /// The error that ends a request whose only item has failed.
  struct OnlyItemFailed: Error {}

  /// The numbers of the items visited so far, including failed items. The last is the item being read.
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
      let content: Range<Int64> = try selectItem(at: position)
      let count: Int = min(buffer.count - done, Int(content.upperBound - position))
      let part = UnsafeMutableRawBufferPointer(rebasing: buffer[done..<done + count])
      if try attempt({ try $0?.read(into: part, at: position - content.lowerBound) }) == nil {
        part.initializeMemory(as: UInt8.self, repeating: 0)
      }
      done += count
    }
  }

  /// Returns whether `range` lies entirely in a hole of a sparse file.
  mutating func isHole(_ range: Range<Int64>) throws -> Bool {
    let content: Range<Int64> = try selectItem(at: range.lowerBound)
    guard range.upperBound <= content.upperBound else { return false }
    let part: Range<Int64> = range.lowerBound - content.lowerBound..<range.upperBound - content.lowerBound
    return try attempt { try $0?.isHole(part) } == true
  }

  /// Marks the current item as failed if the file that was read last has changed. Call it after the last
  /// read.
  mutating func checkUnchanged() throws { try attempt { try $0?.checkUnchanged() } }

  /// Makes the item at `offset` the current item, and returns that item's range in the offer's content.
  private mutating func selectItem(at offset: Int64) throws -> Range<Int64> {
    let next: Int = items.number(at: offset)
    if next != numbers.last {
      try checkUnchanged()
      numbers.append(next)
      reader = SourceReader(items.trees[next])
    }
    return items.content(of: next)
  }

  /// Runs `step` on the current item's reader, and marks the item as failed if `step` throws a
  /// `TransferFailure`. If the item has failed, in this call or earlier, it returns nil, or throws
  /// `OnlyItemFailed` if the request covers no other item.
  @discardableResult
  private mutating func attempt<Result>(_ step: (inout SourceReader?) throws -> Result?) throws -> Result? {
    guard let number = numbers.last else { return nil }
    if items.failure(of: number) == nil {
      do {
        return try step(&reader)
      } catch let failure as TransferFailure {
        items.fail(number, because: failure)
      }
    }
    if isForOneItem { throw OnlyItemFailed() }
    return nil
  }
}
