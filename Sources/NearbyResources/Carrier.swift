import Nearby

/// A device that content comes from or goes to, together with the link that the content crosses.
package struct Carrier: Hashable, Sendable {
  package let device: Peer
  /// The link to `device`. It is nil if the channel crosses no network. It is also nil when a sender records
  /// what one receiver fetched from another.
  package let path: ChannelPath?
  /// Whether this side is a receiver that relays the content to `device`.
  package var isOnward: Bool = false
}
