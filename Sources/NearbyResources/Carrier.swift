import Nearby
import NearbyPlatform
import NearbyWire

/// A device that content comes from or goes to, and the link that it takes.
package struct Carrier: Hashable, Sendable {
  package let device: Peer
  /// Nil for a channel that crosses no network, and for a fellow receiver as the sender sees it.
  package let path: ChannelPath?
  /// Whether this side is a receiver, and passes the content on to `device`.
  package var isOnward: Bool = false
}

/// What each carrier of a transfer has moved.
package final class CarrierLog: Sendable {
  package typealias Fault = (fellow: Peer, fault: RelayFault)

  package struct Entry: Sendable {
    package let carrier: Carrier
    package fileprivate(set) var bytes: Int64
    package fileprivate(set) var lastUsed: ContinuousClock.Instant
  }

  private let log = Locked<[Entry]>([])
  private let faults = Locked<[Fault]>([])

  /// In the order of their first use.
  package var entries: [Entry] { log.withLock { $0 } }

  /// The fellow receivers that have been given up since the last call.
  package func takeFaults() -> [Fault] { faults.withLock { exchange(&$0, with: []) } }

  func note(_ fault: RelayFault, of fellow: Peer) {
    faults.withLock { $0 = $0.suffix(EngineLimits.loggedCarriers) + [(fellow, fault)] }
  }

  func note(_ bytes: Int, carriedBy carrier: Carrier) {
    let now: ContinuousClock.Instant = .now
    log.withLock { entries in
      if let index = entries.firstIndex(where: { $0.carrier == carrier }) {
        entries[index].bytes += Int64(bytes)
        entries[index].lastUsed = now
        return
      }
      if entries.count == EngineLimits.loggedCarriers { entries.removeFirst() }
      entries.append(Entry(carrier: carrier, bytes: Int64(bytes), lastUsed: now))
    }
  }
}
