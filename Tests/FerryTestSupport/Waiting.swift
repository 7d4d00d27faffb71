import Foundation

/// Why a test could not go on.
package struct TestFailure: Error, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }
}

/// How long a test waits for anything. Generous, because it only ever delays a failure.
package let patience: Duration = .seconds(90)

/// Waits until `probe` has a value.
@discardableResult
package func eventually<Value>(
  _ expectation: @autoclosure () -> String, within limit: Duration = patience,
  isolation: isolated (any Actor)? = #isolation, _ probe: () async throws -> Value?
) async throws -> Value {
  let deadline: ContinuousClock.Instant = .now + limit
  var pause: Duration = .milliseconds(2)
  while true {
    let isLate: Bool = .now > deadline
    if let value = try await probe() { return value }
    if isLate { throw TestFailure("waited \(limit) for \(expectation())") }
    try await Task.sleep(for: pause)
    pause = min(pause * 2, .milliseconds(30))
  }
}

/// Waits until `condition` holds.
package func waitUntil(
  _ expectation: @autoclosure () -> String, within limit: Duration = patience,
  isolation: isolated (any Actor)? = #isolation, _ condition: () async throws -> Bool
) async throws {
  try await eventually(expectation(), within: limit) { try await condition() ? true : nil }
}
