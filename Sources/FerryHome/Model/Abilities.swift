/// What a transport can do. Code that depends on the transport asks here, and does not test a device's kind.
///
/// The values live beside `DeviceID` and not in each `Transport`, because the window and the stored queue need
/// them while no transport is running.
package struct Abilities: Sendable {
  /// Whether an interrupted item goes on from where it was. If not, it starts again.
  package let resumes: Bool
  /// Whether a folder can be updated or kept separate. If not, it can only be merged.
  package let arrangesFolders: Bool
  /// Whether the devices tell each other of pauses and cancels.
  package let steers: Bool
  /// Whether the device says that an offer waits for its user. If not, any delay may mean that.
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
  /// What the transport for devices of this kind can do.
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
