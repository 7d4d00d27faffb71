/// Lets one task wait for any of several things: each rings when it has news, and the task looks at them all.
package final class Bell: Sendable {
  private let rings = Watched<Int>(0)

  package init() {}

  package func ring() { rings.update { $0 &+= 1 } }

  /// Calls `look` now and after each ring, until it finds something.
  package func wait<Result>(for look: () async throws -> Result?) async throws -> Result {
    while true {
      let seen: Int = rings.value
      if let result = try await look() { return result }
      try await rings.wait { $0 != seen }
    }
  }
}
