import FerryHome

/// A user's answer to an offer.
package enum Consent: Sendable { case accept, decline, block }

/// Puts questions to the user at a terminal.
///
/// Several questions may be open at once. A call is cancelled when its question has been answered
/// elsewhere or withdrawn, and must then return promptly.
package protocol Prompter: Sendable {
  /// False while nobody can answer, as in a shell's background job, which reading the terminal would stop.
  var isAttended: Bool { get }
  /// Nil leaves the offer waiting for `ferry accept`.
  func decide(_ offer: TransferStatus, entries: OfferedEntries) async -> Consent?
  /// Whether `device` shows the same six digits.
  func confirm(code: String, with device: Device) async -> Bool
}

/// Lets the events that lead to a question be seen before it is asked.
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
}
