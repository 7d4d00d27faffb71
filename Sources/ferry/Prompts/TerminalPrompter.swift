import FerryHome
import FerryKit
import NearbyPlatform

/// The accept / decline / block question and the pairing question.
struct TerminalPrompter: Prompter {
  let dialog: Dialog

  var isAttended: Bool { dialog.isAttended }

  func decide(_ offer: TransferStatus, entries: OfferedEntries) async -> Consent? {
    guard dialog.isAttended else { return nil }
    return try? await dialog.hold {
      write([dialog.screen.theme.paint(offer.offerText, .bold)])
      var unlisted: Slice<OfferedEntries> = entries[...]
      // The name of a single file has been shown already.
      if entries.count == 1, entries[0].kind == .file, entries[0].label == offer.name {
        unlisted = unlisted.dropFirst()
      }
      list(&unlisted, atMost: DisplayLimits.offerPreview, of: offer)
      while true {
        // A visitor has no key to block.
        let third: (word: String, consent: Consent) =
          offer.peer.id.isVisitor ? ("whole visit", .acceptVisit) : ("block", .block)
        let prompt: String = "accept / decline / \(third.word)\(unlisted.isEmpty ? "" : " / list")? "
        let words: KeyValuePairs<String, Consent?> = [
          "accept": .accept, "yes": .accept, "decline": .decline, "no": .decline, third.word: third.consent,
          "list": nil,
        ]
        guard let answer = try await dialog.choose(prompt, among: words) else {
          write([offer.answerHint])
          return nil
        }
        if let answer { return answer }
        list(&unlisted, atMost: max(DisplayLimits.offerPreview, dialog.screen.size.rows - 3), of: offer)
      }
    }
  }

  func confirm(code: String, with device: Device) async -> Bool {
    let answer: Bool? = try? await dialog.hold {
      write(["Pairing with \(device.label).", "Code: \(dialog.screen.theme.paint(code, .bold))"])
      return try await dialog.choose("Same code on both devices? [y/n] ", among: ["yes": true, "no": false])
    }
    return answer == true
  }

  /// A script's answers were written for the code alone.
  func confirm(replacing old: Device, with new: Device) async -> Bool {
    guard !dialog.isScripted else { return false }
    let answer: Bool? = try? await dialog.hold {
      write([
        "You already trust a \"\(old.name)\" (\(old.id.short)). If this is that device installed anew, its name, "
          + "rules, groups and waiting items can pass to the new key (\(new.id.short))."
      ])
      return try await dialog.choose("Replace the old key? [y/n] ", among: ["yes": true, "no": false])
    }
    return answer == true
  }

  private func list(_ entries: inout Slice<OfferedEntries>, atMost count: Int, of offer: TransferStatus) {
    write(entries.prefix(count).map(\.line))
    entries = entries.dropFirst(count)
    guard !entries.isEmpty else { return }
    write([
      "and \(entries.count) more: answer \"list\" for the next, or run `ferry accept --list \(offer.id)`."
    ])
  }

  private func write(_ lines: [String]) { dialog.screen.write(lines.map { $0 + "\n" }.joined()) }
}

extension OfferedEntry {
  var line: String {
    "\((kind == .file ? formattedSize(size) : kind.rawValue).rightAligned(to: 9))  \(label)"
  }
}
