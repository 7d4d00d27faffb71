import Nearby
import NearbyPlatform

/// How to store a resource in an inbox.
public struct ReceiveOptions: Sendable {
  /// What to do when a different file already has the name. Folders are always merged, and a file and a
  /// folder never replace one another.
  public struct Conflict: Hashable, Sendable {
    private let name: String

    /// Keeps both; the new one becomes `report (1).pdf`.
    public static let rename = Conflict(name: "rename")
    /// Keeps the old one and tells the sender.
    public static let skip = Conflict(name: "skip")
    /// Replaces the old one once the new one is complete, and keeps the old one in the inbox's `Replaced` folder.
    public static let replace = Conflict(name: "replace")
  }

  /// What to do when a different file already has the name.
  public var onConflict: Conflict
  /// Lets the sender skip files that the inbox has and send only the changes to others. That tells it
  /// what the inbox holds.
  public var trustsSender: Bool
  /// Whether the sender may replace what the inbox holds with a new version of it.
  package var allowsUpdate: Bool = false
  /// Keeps the sender's folders from merging with any in the inbox, and its launchers from being executable.
  package var isStranger: Bool = false
  /// Asked just before anything moves into the inbox. If it says no, the items fail as declined.
  package var mayCommit: @Sendable () -> Bool = { true }
  /// With this, the inbox notes the folders that the sender adds, and lets it update no other device's.
  package var sender: SenderNotes.Sender?
  /// Takes part if the sender has its receivers pass the files on to each other. This node then connects to, and
  /// uploads to, devices that the sender names and its trust policy allows. See `RelayGroup`.
  public var relays: Bool = false
  /// Which of those devices it will have to do with.
  package var admitsFellow: @Sendable (PeerID) -> Bool = { _ in true }
  /// Returns once `admitsFellow` says no to a device, which ends any exchange with it.
  package var waitUntilBarred: @Sendable (PeerID) async throws -> Void = { _ in try await untilCancelled() }
  /// How it passes content on.
  package var passingOn = SendOptions()

  /// Options that default to overwriting nothing and revealing nothing.
  public init(onConflict: Conflict = .rename, trustsSender: Bool = false) {
    self.onConflict = onConflict
    self.trustsSender = trustsSender
  }
}

extension ReceiveOptions {
  package init(onConflict: Conflict, trustsSender: Bool, allowsUpdate: Bool) {
    self.init(onConflict: onConflict, trustsSender: trustsSender)
    self.allowsUpdate = allowsUpdate
  }
}
