/// A first-in, first-out list that lets go of each element as it leaves.
package struct Queue<Element> {
  private var storage: [Element?] = []
  private var head: Int = 0

  package init() {}

  package var count: Int { storage.count - head }
  package var isEmpty: Bool { count == 0 }

  package subscript(offset: Int) -> Element? { offset >= 0 && offset < count ? storage[head + offset] : nil }

  package mutating func append(_ element: Element) { storage.append(element) }

  package mutating func popFirst() -> Element? {
    guard head < storage.count else { return nil }
    let element: Element? = storage[head].take()
    head += 1
    if head * 2 >= storage.count {
      storage.removeFirst(head)
      head = 0
    }
    return element
  }

  package mutating func removeAll(where isUnwanted: (Element) -> Bool) {
    storage.removeAll { $0.map(isUnwanted) ?? true }
    head = 0
  }
}

extension Queue: Sendable where Element: Sendable {}
