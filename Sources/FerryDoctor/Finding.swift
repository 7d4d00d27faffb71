import FerryHome
import FerryKit

/// The result of one of `ferry doctor`'s checks. Its texts are printable.
package struct Finding: Sendable {
  package enum Check: String, Sendable, CaseIterable {
    case configuration, interfaces, discovery, port, firewall, inbox, outbox, sent, space, inotify, identity
    case storage, visibility, seen, reachable, trust
  }

  package enum Verdict: String, Sendable {
    case ok
    /// It may be as the user wants it.
    case note
    case problem
  }

  package let check: Check
  package let verdict: Verdict
  package let summary: String
  /// Only an `ok` finding lacks one.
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
