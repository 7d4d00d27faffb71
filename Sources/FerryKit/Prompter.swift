import FerryHome

/// A user's answer to an offer.
package enum Consent: Sendable {
  case accept, decline, block
  /// Accepts this offer from a visitor of the page, and every later offer until the visit ends.
  case acceptVisit
}

/// Asks the user about offers and pairing codes. The command line implements it for a terminal, and
/// `Admission` and the pairing code call it.
///
/// Several questions may be open at once. A call is cancelled when its question has been answered elsewhere
/// or withdrawn, and must then return promptly.
package protocol Prompter: Sendable {
  /// Whether a user can answer. It is false in a shell's background job, because reading the terminal would
  /// suspend the process.
  var isAttended: Bool { get }
  /// Asks the user about an offer. A nil result leaves the offer waiting for `ferry accept`.
  func decide(_ offer: TransferStatus, entries: OfferedEntries) async -> Consent?
  /// Asks the user whether `device` shows the same six-digit pairing code, and returns the answer.
  func confirm(code: String, with device: Device) async -> Bool
  /// Asks the user whether the newly paired device `new` is a reinstallation of `old` and should replace it.
  func confirm(replacing old: Device, with new: Device) async -> Bool
}

extension Prompter {
  package func confirm(replacing old: Device, with new: Device) async -> Bool { false }
}

/// A `Prompter` that delays each question until the command has read all earlier events, so that the user
/// sees them first. It also reports each pairing code as an event. `Service` wraps its prompter in this type.
struct AnnouncingPrompter: Prompter {
  let base: any Prompter
  let events: EventFeed

  var isAttended: Bool { base.isAttended }

  func decide(_ offer: TransferStatus, entries: OfferedEntries) async -> Consent? {
    guard (try? await events.own.waitUntilRead()) != nil else { return nil }
    return await base.decide(offer, entries: entries)
  }

  func confirm(code: String, with device: Device) async -> Bool {
    events.report(.pairingCode(device, code: code))
    guard (try? await events.own.waitUntilRead()) != nil else { return false }
    return await base.confirm(code: code, with: device)
  }

  func confirm(replacing old: Device, with new: Device) async -> Bool {
    guard (try? await events.own.waitUntilRead()) != nil else { return false }
    return await base.confirm(replacing: old, with: new)
  }
}

/// A `Prompter` that forwards a pairing code to the user of another command, such as the window. The service
/// uses it when it pairs for that command. It answers no offers.
struct RemotePrompter: Prompter {
  let confirm: PairingConversation.Confirm

  var isAttended: Bool { true }

  func decide(_ offer: TransferStatus, entries: OfferedEntries) async -> Consent? { nil }
  func confirm(code: String, with device: Device) async -> Bool { await confirm(code) }
}
