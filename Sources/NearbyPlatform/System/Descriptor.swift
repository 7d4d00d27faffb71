import Glibc

/// Owns a file descriptor and closes it exactly once, when the last reference goes.
package final class Descriptor: Sendable {
  private let number: Int32

  package init(owning number: Int32) { self.number = number }

  deinit { close(number) }

  /// Keeps the descriptor open for as long as `body` uses its number.
  package func withNumber<Result, Failure>(_ body: (Int32) throws(Failure) -> Result) throws(Failure)
    -> Result
  {
    defer { withExtendedLifetime(self) {} }
    return try body(number)
  }
}
