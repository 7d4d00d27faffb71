import Nearby
import NearbyPlatform

/// The options for storing a resource in an inbox. Pass them to `ResourceOffer.accept(into:)`.
public struct ReceiveOptions: Sendable {
  /// What to do when the inbox already has a different file under an arriving file's name.
  ///
  /// Folders of the same name are merged, except that a version-control repository that a merge would corrupt
  /// gets a numbered name. A file and a folder never replace one another.
  public struct Conflict: Hashable, Sendable {
    private let name: String

    /// Keeps both files. The new file gets a numbered name, such as `report (1).pdf`.
    public static let rename = Conflict(name: "rename")
    /// Keeps the old file, and reports the new file to the sender as skipped.
    public static let skip = Conflict(name: "skip")
    /// Replaces the old file once the new file is complete, and keeps the old file in the inbox's `Replaced`
    /// folder.
    public static let replace = Conflict(name: "replace")
  }

  /// What to do when the inbox already has a different file under an arriving file's name.
  public var onConflict: Conflict
  /// Whether the sender may skip files that the inbox already has, and send only the differences for changed
  /// files. This reveals to the sender what the inbox contains.
  public var trustsSender: Bool
  /// Whether the sender may send updates, which make an item in the inbox match the sender's version. An
  /// update is still declined unless `trustsSender` is true and `isStranger` is false.
  package var allowsUpdate: Bool = false
  /// Whether the sender is a stranger. A stranger's folders are not merged with existing folders, and its
  /// `.desktop` launchers are not made executable.
  package var isStranger: Bool = false
  /// A check that runs just before items move into the inbox. If it returns false, the items fail as
  /// declined.
  package var mayCommit: @Sendable () -> Bool = { true }
  /// The sender's identity in `SenderNotes`. If it is set, the inbox records the folders that the sender
  /// adds, and declines an update of a folder that another device added.
  package var sender: SenderNotes.Sender?
  /// Whether to take part when the sender asks its receivers to relay the files to each other. This node then
  /// connects and uploads to devices that the sender names, if its trust policy allows them. See
  /// `RelayGroup`.
  public var relays: Bool = false
  /// Returns whether this receiver may exchange content with the given fellow receiver.
  package var admitsFellow: @Sendable (PeerID) -> Bool = { _ in true }
  /// Waits until this receiver may no longer exchange content with the given fellow receiver. The engine then
  /// stops relaying to or from that device. The default waits forever.
  package var waitUntilBarred: @Sendable (PeerID) async throws -> Void = { _ in try await untilCancelled() }
  /// The compression and rate limit for content that this receiver relays to a fellow.
  package var passingOn = SendOptions()

  /// Creates options. The defaults overwrite nothing, and reveal nothing about the inbox to the sender.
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
