/// How to store a resource in an inbox.
public struct ReceiveOptions: Sendable {
  /// What to do when a different file already has the name. Folders are always merged, and a file and a
  /// folder never replace one another.
  public struct Conflict: Hashable, Sendable {
    private let name: String

    /// Keeps both; the new one becomes `report (1).pdf`.
    public static let rename: Conflict = Conflict(name: "rename")
    /// Keeps the old one and tells the sender.
    public static let skip: Conflict = Conflict(name: "skip")
    /// Replaces the old one in a single step, once the new one is complete.
    public static let replace: Conflict = Conflict(name: "replace")
  }

  /// What to do when a different file already has the name.
  public var onConflict: Conflict
  /// Lets the sender skip files that the inbox has and send only the changes to others. That tells it
  /// what the inbox holds.
  public var trustsSender: Bool

  /// Options that default to overwriting nothing and revealing nothing.
  public init(onConflict: Conflict = .rename, trustsSender: Bool = false) {
    self.onConflict = onConflict
    self.trustsSender = trustsSender
  }
}
