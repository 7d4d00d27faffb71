import NearbyPlatform
import NearbyWire

/// A sequence of received elements, such as `Session.messages` or `Node.invitations`. Elements are queued
/// until they are read, and each goes to exactly one reader.
///
/// The sequence ends when its session or node is closed, or when the reading task is cancelled. Cancelling
/// loses nothing: a later reader continues from the same place.
public struct Incoming<Element: Sendable>: AsyncSequence, AsyncIteratorProtocol, Sendable {
  let take: @Sendable () async -> Element?

  /// Waits for the next element. Returns nil if the task is cancelled, or once the session or node is closed
  /// and the queue is empty.
  public func next() async -> Element? { await take() }

  /// Returns the sequence itself. All iterators share one read position.
  public func makeAsyncIterator() -> Incoming<Element> { self }
}

/// The queue behind an `Incoming` sequence. It has no limit, so the code that appends must enforce one.
///
/// Invariant behind `@unchecked Sendable`: the queue is touched only under its loop's lock.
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

  /// Returns a sequence that reads this queue. `claim` converts each item as it is taken, under the loop's
  /// lock.
  func incoming<Element>(on loop: EventLoop, claim: @escaping @Sendable (Item) -> Element) -> Incoming<
    Element
  > {
    Incoming { [self] in
      try? await loop.wait(on: readers) { () -> Element?? in
        if let item = items.popFirst() { return claim(item) }
        // `.some(nil)` ends the sequence, and plain nil keeps waiting.
        return isFinished ? .some(nil) : nil
      }
    }
  }
}
