import FerryKit

/// The kind of word that shell completion offers for an option's value or an operand.
enum Completion: Sendable, Equatable {
  case nothing, files, folders, peers, transfers, interfaces, commands
  case words([String])

  static func cases<Choice: CaseIterable & RawRepresentable<String>>(of _: Choice.Type) -> Completion {
    .words(Choice.allCases.map(\.rawValue))
  }
}

/// The definition of one command-line option. Parsing, `--help`, the manual page and shell completion all
/// read it. `Invocation` looks options up by name, so one command's options must have different names.
struct Option: Sendable {
  /// What happens when an option is given again: the last value wins, all values count, or it is an error.
  enum Repetition: Sendable { case replaces, adds, isRefused }

  let name: String
  /// The placeholder for the option's value in help, such as `DIR`. It is nil for a switch, which takes no
  /// value.
  let value: String?
  let help: String
  /// The option's one-letter form, such as `q` for `-q`, if it has one.
  let letter: Character?
  let completion: Completion
  let repetition: Repetition
  /// Whether the option overrides the configuration key of the same name. Commands read such an option from
  /// `Settings`.
  let isSetting: Bool
  /// Whether the option sets a device's stored rule, which `--no-NAME` clears.
  let isRule: Bool

  init(
    _ name: String, _ value: String? = nil, _ help: String, letter: Character? = nil,
    completion: Completion = .nothing, repetition: Repetition = .replaces, isSetting: Bool = false,
    isRule: Bool = false
  ) {
    self.name = name
    self.value = value
    self.help = help
    self.letter = letter
    self.completion = completion
    self.repetition = repetition
    self.isSetting = isSetting
    self.isRule = isRule
  }

  /// Creates an option for a setting whose value is one of the cases of `type`.
  init<Choice: CaseIterable & RawRepresentable<String>>(
    _ name: String, oneOf type: Choice.Type, _ help: String
  ) {
    let words: String = Choice.allCases.map(\.rawValue).joined(separator: "|")
    self.init(name, words, help, completion: .cases(of: type), isSetting: true)
  }

  /// The option as help shows it, such as `-f, --follow` or `--home DIR`.
  var usage: String { (letter.map { "-\($0), " } ?? "") + "--\(name)" + (value.map { " \($0)" } ?? "") }
}
