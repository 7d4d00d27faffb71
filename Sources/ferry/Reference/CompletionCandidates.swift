import FerryHome
import FerryKit
import NearbyPlatform

/// The possible completions of a partly typed command line. `ferry __complete` prints them for the shell's
/// completion script. Only `lookUp` does I/O.
struct CompletionCandidates {
  typealias Word = (text: String, meaning: String)

  /// The parsed words before the word that is being typed.
  let invocation: Invocation
  private(set) var completion: Completion = .nothing
  private var options: [Option] = []
  /// The `--flag=` at the start of the word that is being typed, or an empty string if it has none.
  private var flagPrefix: String = ""
  private let typed: String

  /// Creates the candidates for the last of `words`, which is the word being typed and may be empty.
  init(words: [[UInt8]]) {
    invocation = Invocation(Array(words.dropLast()))
    typed = String(decoding: words.last ?? [], as: UTF8.self)
    if let option = invocation.unfinished {
      completion = option.completion
    } else if typed.hasPrefix("-"), !invocation.hasEndedOptions {
      if let option = invocation.options.first(where: { [typed] in typed.hasPrefix("--\($0.name)=") }) {
        completion = option.completion
        flagPrefix = "--\(option.name)="
      } else {
        options = invocation.options
      }
    } else if let command = invocation.command {
      if invocation.operands.count < command.operands.count.upperBound {
        completion = command.operands.completion
      } else if !invocation.hasEndedOptions {
        options = invocation.options
      }
    } else {
      completion = .commands
    }
  }

  /// Returns the known devices, transfers or network interfaces if the word being typed should name one, and
  /// otherwise an empty list.
  func lookUp() async -> [Word] {
    switch completion {
    case .peers:
      let devices: [Device] = await invocation.existingHome()?.store.devices ?? []
      return devices.map { ($0.name, $0.standing.rawValue) } + devices.groups.map { ($0.name, "group") }
    case .transfers:
      guard let home = await invocation.existingHome(), let report = try? await ControlClient(home).status()
      else {
        return []
      }
      let rows: [Word] =
        report.transfers.map { ($0.id, $0.name) } + report.backlog.map { ($0.id, $0.name) }
        + report.unfinishedSends.map { ($0.id, $0.name) }
      // A transfer can be named by its ID or its name, so both are offered. An empty ID is skipped.
      var seen: Set<String> = [""]
      return (rows + rows.map { ($0.meaning, $0.text) }).filter { seen.insert($0.text).inserted }
    case .interfaces: return NetworkInterface.all().map { ($0.name, "") }
    default: return []
    }
  }

  /// Returns the output of `ferry __complete`, in the format that `CompletionScript` describes. `found` is
  /// the result of `lookUp`.
  func lines(with found: [Word]) -> [String] {
    let words: [Word]
    switch completion {
    case .files: return ["files"]
    case .folders: return ["folders"]
    case .nothing:
      words =
        options.map { ("--" + $0.name, $0.help) }
        + options.filter(\.isRule).map { ("--no-" + $0.name, "Clear that rule.") }
    case .commands: words = Command.listed.map { ($0.name, $0.summary) }
    case .words(let choices): words = choices.map { ($0, "") }
    case .peers, .transfers, .interfaces: words = found
    }
    let matches: [Word] = words.filter { (flagPrefix + $0.text).lowercased().hasPrefix(typed.lowercased()) }
    return ["words"] + matches.map { "\(flagPrefix)\($0.text)\t\($0.meaning)" }
  }
}
