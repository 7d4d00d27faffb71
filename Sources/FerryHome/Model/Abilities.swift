/// The features that a transport supports. Code whose behaviour depends on the transport checks these flags,
/// and never tests a device's kind.
///
/// The values are defined here and not in each `Transport`, because the desktop window and the stored queue
/// need them while no transport is running.
package struct Abilities: Sendable {
  /// Whether an interrupted item continues from where it stopped. If not, the item starts again.
  package let resumes: Bool
  /// Whether a folder can be updated or kept separate. If not, it can only be merged.
  package let arrangesFolders: Bool
  /// Whether the two devices send each other their pauses and cancels.
  package let steers: Bool
  /// Whether the device reports that an offer is waiting for its user's answer. If not, any delay may be such
  /// a wait.
  package let reportsAsking: Bool
  /// Whether the device confirms that it has stored an item. If not, nothing can be queued for it.
  package let givesReceipts: Bool
  /// Whether the device proves a key. If not, it can be neither trusted nor blocked.
  package let hasKey: Bool
  /// Whether trust comes from comparing a code. If not, the user trusts a device by picking it.
  package let pairs: Bool

  static let ferry = Abilities(
    resumes: true, arrangesFolders: true, steers: true, reportsAsking: true, givesReceipts: true,
    hasKey: true,
    pairs: true)
  static let localSend = Abilities(
    resumes: false, arrangesFolders: false, steers: false, reportsAsking: false, givesReceipts: true,
    hasKey: true, pairs: false)
  static let browser = Abilities(
    resumes: false, arrangesFolders: false, steers: false, reportsAsking: false, givesReceipts: false,
    hasKey: false, pairs: false)
}

extension DeviceID.Kind {
  /// The features of the transport that serves devices of this kind.
  package var abilities: Abilities {
    switch self {
    case .native: .ferry
    case .localsend: .localSend
    case .anonymous: .browser
    }
  }
}

extension DeviceID {
  package var abilities: Abilities { kind.abilities }
}
