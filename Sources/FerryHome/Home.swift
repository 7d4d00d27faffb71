import Nearby
import NearbyPlatform

/// What lasts of this device: its settings, its key and its store. Several commands may use one at once.
package final class Home: Sendable {
  package let settings: Settings
  package let identity: Identity
  package let store: Store

  /// Opens the home, and makes whatever it lacks.
  package init(_ settings: Settings) async throws {
    self.settings = settings
    try await onBlockingThreads {
      // Folders on the way, such as a new `--home`, are the user's own and keep the usual mode.
      _ = try Directory(creating: settings.state.parent)
      _ = try Directory(creating: settings.state, permissions: 0o700)
    }
    // Each takes a millisecond or two, which a brief command feels.
    async let identity: Identity = onBlockingThreads { try Identity.stored(at: settings.identity) }
    store = try await onBlockingThreads { try Store(at: settings.state.appending("ferry.db")) }
    self.identity = try await identity
  }

  package var id: PeerID { identity.id }

  /// Kept out of the inbox, which may be on a network or FAT file system, full, or deleted while we run.
  package var journal: LocalPath { settings.state.appending("journal.db") }
  package var controlFolder: LocalPath { settings.state.appending("control") }
}
