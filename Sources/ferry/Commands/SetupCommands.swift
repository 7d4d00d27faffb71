import FerryHome
import FerryKit
import NearbyPlatform

/// The commands that describe Ferry and its settings.
extension Command {
  static let config = Command(
    name: "config", summary: "Print the settings in force",
    details: ["The output is a configuration file that would reproduce them."],
    examples: ["ferry config"]
  ) { context in
    let configuration: Configuration = try context.configuration()
    let file: LocalPath = configuration.settings.configFile
    context.console.printMessage(
      configuration.hasFile ? "Read \(file)" : "There is no \(file); the defaults apply.")
    let members: [String] = configuration.members
    context.console.print(
      context.console.isJSON
        ? "{\"event\": \"config\", \(members.joined(separator: ", "))}"
        : "{\n  \(members.joined(separator: ",\n  "))\n}")
    return .done
  }

  static let help = Command(
    name: "help", operands: Operands(usage: "[COMMAND]", count: 0...1, completion: .commands),
    summary: "Explain a command"
  ) { context in
    context.printHelp(for: try context.invocation.operand.map(named))
    return .done
  }

  static let manual = Command(
    name: "manual", summary: "Print the manual page", examples: ["ferry manual | man -l -"]
  ) { context in
    context.console.print(ManualPage.text)
    return .done
  }

  static let completions = Command(
    name: "completions",
    operands: Operands(usage: "bash|zsh|fish", count: 1...1, completion: .cases(of: CompletionScript.self)),
    summary: "Print a shell's completion script", examples: ["source <(ferry completions bash)"]
  ) { context in
    guard let script = try context.invocation.operand.flatMap(CompletionScript.init) else {
      throw context.invocation.misuse("there are completions for bash, zsh and fish only.")
    }
    context.console.print(script.text)
    return .done
  }

  /// The hidden command that the shell completion scripts call to get their candidates.
  static let complete = Command(
    name: "__complete", operands: Operands(usage: "WORD...", count: 0...Int.max),
    summary: "List what may follow"
  ) { context in
    let candidates = CompletionCandidates(words: context.invocation.operands)
    context.console.print(candidates.lines(with: await candidates.lookUp()).joined(separator: "\n"))
    return .done
  }
}
