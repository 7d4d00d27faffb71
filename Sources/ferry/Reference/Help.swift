/// The text of `--help` and `ferry help`, built from the definitions of the commands and wrapped to `width`
/// columns.
struct Help {
  let width: Int

  var overview: String {
    let commands: [[String]] = Command.groups.map { group in
      ["\(group.title):"] + definitions(group.commands.map { ($0.name, $0.summary) }, column: 15)
    }
    return page(
      [["Usage: ferry COMMAND [OPTION]..."], wrapped(ReferenceText.description, to: width)] + commands + [
        ["Options of every command:"] + definitions(of: Option.common),
        wrapped("`ferry COMMAND --help` explains one command, and `man ferry` all of them.", to: width),
      ])
  }

  func text(for command: Command) -> String {
    let takesPeer: Bool =
      command.operands.usage.contains("PEER") || command.options.contains { $0.value == "PEER" }
    let paragraphs: [String] =
      [command.summary + "."] + command.details + (takesPeer ? [ReferenceText.peers] : [])
    var blocks: [[String]] = [["Usage: " + command.usage]] + paragraphs.map { wrapped($0, to: width) }
    if !command.options.isEmpty { blocks.append(["Options:"] + definitions(of: command.options)) }
    blocks.append(["Options of every command:"] + definitions(of: Option.common))
    if !command.examples.isEmpty { blocks.append(["Examples:"] + command.examples.map { "  " + $0 }) }
    return page(blocks)
  }

  private func page(_ blocks: [[String]]) -> String {
    blocks.map { $0.joined(separator: "\n") }.joined(separator: "\n\n")
  }

  private func definitions(of options: [Option]) -> [String] {
    definitions(options.map { ($0.usage, $0.help) }, column: width < 60 ? 6 : 22)
  }

  /// Returns a list of terms with their meanings, which start at `column`. A term that is too long gets a
  /// line of its own.
  private func definitions(_ rows: [(String, String)], column: Int) -> [String] {
    rows.flatMap { (term: String, meaning: String) -> [String] in
      var lines: [String] = wrapped(meaning, to: width - column).map { "".padded(to: column) + $0 }
      let head: String = "  " + term
      guard head.count + 2 <= column, let first = lines.first else { return [head] + lines }
      lines[0] = head + first.dropFirst(head.count)
      return lines
    }
  }
}
