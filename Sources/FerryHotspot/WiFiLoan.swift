import FerryHome
import NearbyPlatform
import NearbyPlatformBus

/// One command's sole use of the Wi-Fi card, which a `Hotspot` needs. The commands of a home take turns by a
/// lock on a file. The owner must call `end`.
package struct WiFiLoan: Sendable {
  package let card: WiFiCard
  private let lock: File

  /// Takes the lock and finds the card, without changing it. Throws `WiFiProblem` if that is not possible.
  package init(under settings: Settings) async throws {
    lock = try await onBlockingThreads {
      try Directory(at: settings.state).openLockFile(Array("wifi.lock".utf8))
    }
    guard lock.tryLock(byte: 0) else { throw WiFiProblem.busy }
    card = try await .find(among: settings.interfaces)
  }

  /// Ends the loan, even if the task is cancelled. With `rejoining`, the card is sent back to the network that
  /// it was on. NetworkManager would get there by itself, but only after a scan, and might choose another.
  package func end(rejoining: Bool) async {
    defer { lock.unlock(byte: 0) }
    guard rejoining, let network = card.network else { return }
    await Task {
      _ = try? await within(HotspotLimits.returnTime) {
        try await NetworkManager.run {
          try await $0.root.call(
            "ActivateConnection", .path(network.profile), .path(card.path), .path(NetworkManager.noObject))
        }
      }
    }.value
  }
}
