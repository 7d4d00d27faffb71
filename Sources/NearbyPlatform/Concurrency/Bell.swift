/// A wake-up signal that lets one task wait for any of several sources, such as a set of channels.
///
/// Each source calls `ring` after its state changes, and the waiting task then checks all the sources. Any
/// thread may ring. A ring that arrives during a check causes another check, so none is missed.
package final class Bell: Sendable {
  private let rings = Watched<Int>(0)

  package init() {}

  package func ring() { rings.update { $0 &+= 1 } }

  /// Calls `check` at once and again after each ring, and returns the first result that is not nil.
  package func wait<Result>(for check: () async throws -> Result?) async throws -> Result {
    while true {
      let seen: Int = rings.value
      if let result = try await check() { return result }
      try await rings.wait { $0 != seen }
    }
  }
}
