import NearbyPlatform
import NearbyWire

/// Things that arrive over time and wait until they are read. Each goes to exactly one reader.
///
/// The sequence ends when its session or node is closed, or when the reading task is cancelled. Cancelling
/// loses nothing: a later reader carries on from the same place.
public struct Incoming<Element: Sendable>: AsyncSequence, AsyncIteratorProtocol, Sendable {
  let take: @Sendable () async -> Element?

  /// Waits for the next element.
  public func next() async -> Element? { await take() }

  /// The sequence itself, which keeps no position of its own.
  public func makeAsyncIterator() -> Incoming<Element> { self }
}

/// What an `Incoming` reads from. Whoever appends also bounds it.
///
/// Invariant behind `@unchecked Sendable`: it is touched only under its loop's lock.
final class IncomingQueue<Item>: @unchecked Sendable {
  var items = Queue<Item>()
  private let readers = WaitList()
  private var isFinished: Bool = false

  func append(_ item: Item) {
    items.append(item)
    readers.wakeAll()
  }

  func finish() {
    isFinished = true
    readers.wakeAll()
  }

  /// `claim` runs under the lock as an item is taken.
  func incoming<Element>(on loop: EventLoop, claim: @escaping @Sendable (Item) -> Element) -> Incoming<
    Element
  > {
    Incoming { [self] in
      try? await loop.wait(on: readers) { () -> Element?? in
        if let item = items.popFirst() { return claim(item) }
        return isFinished ? .some(nil) : nil
      }
    }
  }
}
