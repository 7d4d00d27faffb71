import FerryHome
import FerryKit
import NearbyPlatform

/// What may come next on a half-typed command line.
struct Candidates {
  typealias Word = (text: String, meaning: String)

  /// The line before the word being typed.
  let invocation: Invocation
  private(set) var completion: Completion = .nothing
  private var options: [Option] = []
  /// `--flag=` when the word being typed is such a value.
  private var lead: String = ""
  private let typed: String

  /// The last word is the one being typed, and may be empty.
  init(words: [[UInt8]]) {
    invocation = Invocation(Array(words.dropLast()))
    typed = String(decoding: words.last ?? [], as: UTF8.self)
    if let option = invocation.unfinished {
      completion = option.completion
    } else if typed.hasPrefix("-"), !invocation.hasEndedOptions {
      if let option = invocation.options.first(where: { [typed] in typed.hasPrefix("--\($0.name)=") }) {
        completion = option.completion
        lead = "--\(option.name)="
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

  /// The peers, transfers or interfaces that exist now, if one of those is wanted.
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
      var seen: Set<String> = [""]
      return (rows + rows.map { ($0.meaning, $0.text) }).filter { seen.insert($0.text).inserted }
    case .interfaces: return NetworkInterface.all().map { ($0.name, "") }
    default: return []
    }
  }

  /// The answer for a completion script. `found` comes from `lookUp`.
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
    let matches: [Word] = words.filter { (lead + $0.text).lowercased().hasPrefix(typed.lowercased()) }
    return ["words"] + matches.map { "\(lead)\($0.text)\t\($0.meaning)" }
  }
}
