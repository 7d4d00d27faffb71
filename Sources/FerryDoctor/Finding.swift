import FerryHome
import FerryKit

/// The result of one check of `ferry doctor`, which the command prints as text or JSON. Its texts must be
/// free of control characters.
package struct Finding: Sendable {
  /// The subject of a finding. The raw value appears in the JSON output.
  package enum Check: String, Sendable, CaseIterable {
    case configuration, interfaces, discovery, port, firewall, inbox, outbox, sent, space, inotify, identity
    case storage, visibility, seen, reachable, trust, bluetooth, hotspot
  }

  package enum Verdict: String, Sendable {
    case ok
    /// The finding is worth knowing, but may be what the user intends.
    case note
    case problem
  }

  package let check: Check
  package let verdict: Verdict
  package let summary: String
  /// What the user can do about the finding. It is nil only for an `ok` finding.
  package let remedy: String?

  static func ok(_ check: Check, _ summary: String) -> Finding {
    Finding(check: check, verdict: .ok, summary: summary, remedy: nil)
  }

  static func note(_ check: Check, _ summary: String, remedy: String) -> Finding {
    Finding(check: check, verdict: .note, summary: summary, remedy: remedy)
  }

  static func problem(_ check: Check, _ summary: String, remedy: String) -> Finding {
    Finding(check: check, verdict: .problem, summary: summary, remedy: remedy)
  }

  package var json: JSONObject {
    [
      "event": "finding", "check": check.rawValue, "verdict": verdict.rawValue, "summary": summary,
      "remedy": remedy,
    ]
  }
}
