/// Bytes from a peer that break the protocol.
package struct WireError: Error, Equatable, Sendable, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }
}
