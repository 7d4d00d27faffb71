import FerryHome
import FerryKit

/// The one description of a command. Parsing, help, the manual page and completion all read it.
struct Command: Sendable {
  /// The words after the command that are not options.
  struct Operands: Sendable {
    static let none = Operands(usage: "", count: 0...0)

    let usage: String
    let count: ClosedRange<Int>
    var completion: Completion = .nothing
  }

  let name: String
  var operands: Operands = .none
  /// One line, without a full stop.
  let summary: String
  /// Paragraphs.
  var details: [String] = []
  var options: [Option] = []
  var examples: [String] = []
  /// Whether setting up TLS is much of its running time, and so is begun on another core before anything else.
  var isBriefAndDials: Bool = false
  /// Whether it runs until it is stopped, so that SIGTERM is a normal end.
  var isService: @Sendable (Invocation) -> Bool = { _ in false }
  let run: @Sendable (Context) async throws -> ExitStatus

  var usage: String {
    ["ferry", name, operands.usage, "[OPTION]..."].filter { !$0.isEmpty }.joined(separator: " ")
  }
}
