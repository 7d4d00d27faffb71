/// A first-in, first-out queue that releases each element as soon as it is removed.
///
/// It is inlinable because every record passes through several queues, in other modules too.
@usableFromInline
package struct Queue<Element> {
  @usableFromInline var storage: [Element?] = []
  @usableFromInline var head: Int = 0

  @inlinable package init() {}

  @inlinable package var count: Int { storage.count - head }
  @inlinable package var isEmpty: Bool { count == 0 }

  @inlinable package subscript(offset: Int) -> Element? {
    offset >= 0 && offset < count ? storage[head + offset] : nil
  }

  @inlinable package mutating func append(_ element: Element) { storage.append(element) }

  @inlinable package mutating func popFirst() -> Element? {
    guard head < storage.count else { return nil }
    let element: Element? = storage[head].take()
    head += 1
    if head * 2 >= storage.count {
      storage.removeFirst(head)
      head = 0
    }
    return element
  }

  @inlinable package mutating func removeAll(where isUnwanted: (Element) -> Bool) {
    storage.removeAll { $0.map(isUnwanted) ?? true }
    head = 0
  }
}

extension Queue: Sendable where Element: Sendable {}
