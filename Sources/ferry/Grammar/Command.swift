import FerryHome
import FerryKit

/// The definition of one subcommand of `ferry`: its operands, its options, its help text and the code that
/// runs it.
///
/// Parsing, `--help`, the manual page and shell completion all read this one definition, so they cannot
/// disagree. A command must be listed in `Command.groups` to be found.
struct Command: Sendable {
  /// The operands that a command takes, which are the words after it that are not options.
  struct Operands: Sendable {
    static let none = Operands(usage: "", count: 0...0)

    let usage: String
    let count: ClosedRange<Int>
    var completion: Completion = .nothing
  }

  let name: String
  var operands: Operands = .none
  /// What the command does, in one line without a full stop.
  let summary: String
  /// The paragraphs that follow the summary in the command's help.
  var details: [String] = []
  var options: [Option] = []
  var examples: [String] = []
  /// Whether the command is so short that setting up TLS is much of its running time. If so, `main` starts
  /// that setup on another core first.
  var isBriefAndDials: Bool = false
  /// Returns whether this invocation runs until it is stopped, in which case SIGTERM gives the exit status 0.
  var isService: @Sendable (Invocation) -> Bool = { _ in false }
  let run: @Sendable (Context) async throws -> ExitStatus

  var usage: String {
    ["ferry", name, operands.usage, "[OPTION]..."].filter { !$0.isEmpty }.joined(separator: " ")
  }
}
