import Nearby
import NearbyPlatform
import NearbyWire

/// Counts the bytes that each device and link has carried for one transfer, and collects the faults of fellow
/// receivers.
///
/// The engine writes the log, and the service reads it to show progress. Any thread may use it.
package final class CarrierLog: Sendable {
  /// A fellow receiver that failed as a source of content, and how it failed.
  package typealias Fault = (fellow: Peer, fault: RelayFault)

  /// The running total of one carrier.
  package struct Entry: Sendable {
    package let carrier: Carrier
    package fileprivate(set) var bytes: Int64
    package fileprivate(set) var lastUsed: ContinuousClock.Instant
  }

  private let log = Locked<[Entry]>([])
  private let faults = Locked<[Fault]>([])

  /// The total of each carrier, in order of first use. A full log forgets its oldest carrier.
  package var entries: [Entry] { log.withLock { $0 } }

  /// Returns the faults of fellow receivers that were noted since the previous call.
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
