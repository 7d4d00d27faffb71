/// The error for bytes from a peer that break the protocol. Its description is a clause for a longer message,
/// in which "it" means the peer.
package struct WireError: Error, Equatable, Sendable, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }
}
