import NearbyPlatform
import NearbyWire

/// Passes new sources, and changes to the sender's role, from other tasks to a transfer's `SourcePool`.
///
/// `RelayParticipant` writes to it, and the pool takes the changes. Each change rings the transfer's bell,
/// which wakes the fetching task.
final class SourceRoster: Sendable {
  typealias Maker = @Sendable () -> any ContentSource

  private let state = Locked<(newcomers: [Maker], senderRole: SenderRole)>(([], .sole))
  private let bell: Bell

  init(ringing bell: Bell) { self.bell = bell }

  /// Adds a source to the transfer. `make` is called on the fetching task, because a source is not
  /// `Sendable`.
  func add(_ make: @escaping Maker) {
    state.withLock { $0.newcomers.append(make) }
    bell.ring()
  }

  func changeSenderRole(_ change: (SenderRole) -> SenderRole) {
    state.withLock { $0.senderRole = change($0.senderRole) }
    bell.ring()
  }

  /// Returns the sources that were added since the previous call, and the sender's current role.
  func takeNews() -> (newcomers: [Maker], senderRole: SenderRole) {
    state.withLock { (exchange(&$0.newcomers, with: []), $0.senderRole) }
  }
}
