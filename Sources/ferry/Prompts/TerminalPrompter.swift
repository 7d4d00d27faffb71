import FerryHome
import FerryKit
import NearbyPlatform

/// The `Prompter` of the `ferry` command. The service calls it to ask the user about an offer or a pairing,
/// and it asks through a `Dialog`, one question at a time.
struct TerminalPrompter: Prompter {
  let dialog: Dialog

  var isAttended: Bool { dialog.isAttended }

  /// Describes `offer` and asks the user to answer it. Returns nil if the user cannot be asked or gives no
  /// answer, so that the offer waits for `ferry accept`.
  func decide(_ offer: TransferStatus, entries: OfferedEntries) async -> Consent? {
    guard dialog.isAttended else { return nil }
    return try? await dialog.withKeyboard {
      write([dialog.screen.theme.paint(offer.offerText, .bold)])
      var unlisted: Slice<OfferedEntries> = entries[...]
      // A single plain file is not listed, because the offer's line already names it.
      if entries.count == 1, entries[0].kind == .file, entries[0].label == offer.name {
        unlisted = unlisted.dropFirst()
      }
      list(&unlisted, atMost: DisplayLimits.offerPreview, of: offer)
      while true {
        // A visitor has no key, so it cannot be blocked. The third choice accepts its whole visit instead.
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

  /// Shows the pairing `code`, and returns whether the user confirms that the other device shows the same
  /// code.
  func confirm(code: String, with device: Device) async -> Bool {
    let answer: Bool? = try? await dialog.withKeyboard {
      write(["Pairing with \(device.label).", "Code: \(dialog.screen.theme.paint(code, .bold))"])
      return try await dialog.choose("Same code on both devices? [y/n] ", among: ["yes": true, "no": false])
    }
    return answer == true
  }

  /// Asks whether the key of `new` should replace that of the trusted device `old`. A scripted dialog always
  /// returns false, because its input was written to answer only the question about the code.
  func confirm(replacing old: Device, with new: Device) async -> Bool {
    guard !dialog.isScripted else { return false }
    let answer: Bool? = try? await dialog.withKeyboard {
      write([
        "You already trust a \"\(old.name)\" (\(old.id.short)). If this is that device installed anew, its name, "
          + "rules, groups and waiting items can pass to the new key (\(new.id.short))."
      ])
      return try await dialog.choose("Replace the old key? [y/n] ", among: ["yes": true, "no": false])
    }
    return answer == true
  }

  /// Prints up to `count` of `entries` and removes them from the slice. If entries remain, it prints how to
  /// see them.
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
  /// The entry as a line of a listing: its size or kind, and then its path.
  var line: String {
    "\((kind == .file ? formattedSize(size) : kind.rawValue).rightAligned(to: 9))  \(label)"
  }
}
