import FerryDoctor
import FerryHome
import FerryKit
import NearbyPlatform

extension Command {
  static let doctor = Command(
    name: "doctor", operands: Operands(usage: "[PEER]", count: 0...1, completion: .peers),
    summary: "Say why a device is not seen or reached",
    details: [
      "Checks the configuration, folders, free space, inotify limits, interfaces, ports and discovery. "
        + "With PEER, it also checks that the device is seen, can be reached, and that each trusts the other.",
      "Each finding says what to do. The exit status is 1 if any is a problem.",
    ],
    options: Command.run.options.filter { ["inbox", "outbox", "sent", "port"].contains($0.name) },
    examples: ["ferry doctor", "ferry doctor desktop"]
  ) { context in
    let doctor = Doctor { finding in
      context.console.result(finding.text(on: context.console.screen), json: finding.json)
    }
    return try await doctor.examine(
      flags: context.invocation.settingFlags, peer: try context.invocation.operand.map(PeerQuery.init),
      transports: { try context.transports(for: $0) })
  }
}

extension Finding {
  private static let verdictWidth: Int = 9
  private static let checkWidth: Int = 15

  /// Returns the finding as a line of text, with its remedy on the next line. On a terminal, both are wrapped
  /// within their column.
  fileprivate func text(on screen: Screen) -> String {
    func padding(after word: String, to width: Int) -> String {
      String(repeating: " ", count: width - word.count)
    }
    let indent: Int = Self.verdictWidth + Self.checkWidth
    let columns: Int? = StandardStream.output.size?.columns
    let lines: [String] = [summary, remedy].compactMap { $0 }.flatMap { text in
      columns.map { wrapped(text, to: max($0 - indent - 1, 30)) } ?? [text]
    }
    let colour: Theme.Colour =
      switch verdict {
      case .ok: .green
      case .note: .yellow
      default: .red
      }
    return screen.theme.paint(verdict.rawValue, columns == nil ? nil : colour)
      + padding(after: verdict.rawValue, to: Self.verdictWidth) + check.rawValue
      + padding(after: check.rawValue, to: Self.checkWidth)
      + lines.joined(separator: "\n" + padding(after: "", to: indent))
  }
}
