/// The manual page ferry(1) in roff, built from the definitions of the commands. `ferry manual` prints it,
/// and the installer saves that output.
enum ManualPage {
  static var text: String {
    var lines: [String] = [
      ".TH FERRY 1 \(ReferenceText.releaseDate) \"Ferry \(ReferenceText.version)\" \"User Commands\"",
      ".SH NAME", "ferry \\- \(ReferenceText.tagline)",
      ".SH SYNOPSIS", ".B ferry", ".I COMMAND", ".RI [ OPTION ]...",
      ".SH DESCRIPTION",
    ]
    lines += paragraphs([ReferenceText.description, ReferenceText.peers, ReferenceText.optionRules])
    lines += [".SH COMMANDS"] + Command.listed.flatMap(section)
    lines +=
      [".SH OPTIONS", "Every command takes these."] + definitions(Option.common.map { ($0.usage, $0.help) })
    lines += [".SH ENVIRONMENT"] + definitions(ReferenceText.variables)
    lines += [".SH FILES"] + definitions(ReferenceText.files)
    lines +=
      [".SH EXIT STATUS"]
      + definitions(ReferenceText.exitStatuses.map { ("\($0.status.rawValue)", $0.meaning) })
    return lines.joined(separator: "\n")
  }

  private static func section(for command: Command) -> [String] {
    let examples: [String] = [".PP", ".RS 4", ".nf"] + command.examples.map(escaped) + [".fi", ".RE"]
    return [".SS \"\(escaped(command.usage))\""] + paragraphs([command.summary + "."] + command.details)
      + definitions(command.options.map { ($0.usage, $0.help) }) + (command.examples.isEmpty ? [] : examples)
  }

  private static func definitions(_ rows: [(String, String)]) -> [String] {
    rows.flatMap { term, meaning in [".TP", "\\fB\(escaped(term))\\fR"] + paragraphs([meaning]) }
  }

  /// Returns `texts` as roff paragraphs. Lines are wrapped at 60 columns, so that they stay under 80 bytes
  /// once they are escaped.
  private static func paragraphs(_ texts: [String]) -> [String] {
    Array(texts.map { wrapped($0, to: 60).map(escaped) }.joined(separator: [".PP"]))
  }

  /// Escapes `line` for roff. Dashes, quotes and tildes are kept as ASCII, so that an example can be copied
  /// from the page.
  private static func escaped(_ line: String) -> String {
    let escapes: [Character: String] = ["\\": "\\e", "-": "\\-", "'": "\\(aq", "~": "\\(ti", "`": "\\(ga"]
    return (line.hasPrefix(".") ? "\\&" : "") + line.map { escapes[$0] ?? String($0) }.joined()
  }
}
