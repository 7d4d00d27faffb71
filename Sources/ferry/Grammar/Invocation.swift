import FerryHome
import FerryKit
import FoundationEssentials
import NearbyPlatform

/// A parsed command line. `main` builds it from the process's arguments, and shell completion from a partly
/// typed line.
///
/// Parsing never throws, and stores the first error in `problem`. Operands and values are kept as bytes,
/// because a path need not be UTF-8.
struct Invocation: Sendable {
  /// The command to run, or nil if the line names no valid command.
  private(set) var command: Command?
  private(set) var operands: [[UInt8]] = []
  /// Whether the line contains `--`, after which every word is an operand.
  private(set) var hasEndedOptions: Bool = false
  /// The first error in the line. Parsing continues after an error, so that `--help` and `--json` still work.
  private(set) var problem: FerryError?
  /// The option at the end of the line, if its value is missing. Shell completion then offers values for it.
  private(set) var unfinished: Option?
  /// The values given for each option, by the option's name. A switch has the value "true", or "false" after
  /// `--no-`. A rule that `--no-` clears has an empty list.
  private var given: [String: [[UInt8]]] = [:]

  init(_ arguments: [[UInt8]]) {
    var rest: ArraySlice<[UInt8]> = arguments[...]
    if let position = Self.positionOfCommand(in: arguments) {
      do {
        command = try Command.named(Self.text(rest.remove(at: position)))
      } catch {
        problem = error
      }
    }
    while let word = rest.popFirst() {
      if hasEndedOptions || !Self.isOption(word) {
        operands.append(word)
      } else if Self.text(word) == "--" {
        hasEndedOptions = true
      } else {
        do {
          try readOption(word, from: &rest)
        } catch {
          problem = problem ?? error
        }
      }
    }
    problem = problem ?? operandProblem
  }

  /// The command's own options, followed by the options that every command takes.
  var options: [Option] { (command?.options ?? []) + Option.common }

  /// Returns whether the line contains `option`, in either its plain or its `--no-` form.
  func has(_ option: Option) -> Bool { given[option.name] != nil }
  /// Returns the last value given for `option`, or nil if there is none.
  func bytes(of option: Option) -> [UInt8]? { given[option.name]?.last }
  func text(of option: Option) throws(FerryError) -> String? { try texts(of: option).last }

  /// Returns every value given for `option`, in order. Throws if a value is not UTF-8.
  func texts(of option: Option) throws(FerryError) -> [String] {
    try (given[option.name] ?? []).map { (bytes) throws(FerryError) in
      try Self.validText(bytes, of: "the value of --\(option.name)")
    }
  }

  /// Returns the last value of `option`, parsed with the same `format` as in the configuration file. Returns
  /// nil if the option has no value.
  func value<Value>(of option: Option, as format: ValueFormat<Value>) throws(FerryError) -> Value? {
    guard let bytes = bytes(of: option) else { return nil }
    do {
      return try format.read(.text(bytes), .ofThisProcess)
    } catch {
      throw FerryError(.usage, error.at("--\(option.name)").description)
    }
  }

  /// The first operand as text, or nil if there is none. Throws if it is not UTF-8.
  var operand: String? {
    get throws(FerryError) {
      guard let bytes = operands.first else { return nil }
      return try Self.validText(bytes, of: "\"\(printable(bytes))\"")
    }
  }

  /// The operands as paths. A local `file://` URL is converted to its path, because file managers paste and
  /// drag files in that form.
  var paths: [LocalPath] {
    operands.map { operand in
      guard operand.starts(with: "file://".utf8),
        let url = URL(string: String(decoding: operand, as: UTF8.self)),
        ["", "localhost"].contains(url.host() ?? ""), url.query() == nil, url.fragment() == nil
      else { return LocalPath(bytes: operand) }
      return LocalPath(url.path(percentEncoded: false))
    }
  }

  /// The values of the given options that override configuration keys, in the form that `Configuration`
  /// takes.
  var settingFlags: [String: SettingValue] {
    options.filter(\.isSetting).reduce(into: [:]) { flags, option in
      let values: [SettingValue]? = given[option.name]?.map(SettingValue.text)
      flags[option.name] = option.repetition == .adds ? values.map(SettingValue.list) : values?.last
    }
  }

  /// Returns a usage error with `message`, followed by a pointer to the command's `--help`.
  func misuse(_ message: String) -> FerryError {
    FerryError(.usage, "\(message) See `ferry \(command.map { $0.name + " " } ?? "")--help`.")
  }

  /// Parses the option `word`. If the option needs a value and has no `=VALUE`, the value is taken from
  /// `rest`.
  private mutating func readOption(_ word: [UInt8], from rest: inout ArraySlice<[UInt8]>) throws(FerryError) {
    let equals: Int? = word.firstIndex(of: UInt8(ascii: "="))
    let spelling: String = Self.text(word[..<(equals ?? word.count)])
    var value: [UInt8]? = equals.map { Array(word[($0 + 1)...]) }
    if value == nil, let negated = options.first(where: { $0.isNegated(by: spelling) }) {
      given[negated.name] = negated.isRule ? [] : [Array("false".utf8)]
      return
    }
    guard let option = options.first(where: { $0.isSpelled(spelling) }) else {
      throw unknownOptionError(spelling)
    }
    if let placeholder = option.value, value == nil {
      // In `--to --json`, the user has far more likely forgotten the value than named a device "--json".
      guard let next = rest.first.map(Self.text), !options.contains(where: { $0.isSpelled(next) }) else {
        if rest.isEmpty { unfinished = option }
        throw misuse("--\(option.name) needs a value: \(placeholder).")
      }
      value = rest.removeFirst()
    } else if option.value == nil, value != nil, !option.isSetting {
      throw misuse("--\(option.name) takes no value.")
    }
    if option.repetition == .isRefused, has(option) {
      throw misuse("--\(option.name) can be given only once.")
    }
    given[option.name, default: []].append(value ?? Array("true".utf8))
  }

  /// Returns the error for an option that the command does not take. The message names the commands that do
  /// take the option, or else suggests a similar option.
  private func unknownOptionError(_ spelling: String) -> FerryError {
    let shown: String = printable(spelling)
    let owners: [String] = Command.listed.filter { $0.options.contains { $0.isSpelled(spelling) } }.map(
      \.name)
    if !owners.isEmpty {
      let here: String = command.map { "not of \"\($0.name)\"" } ?? "but no command was given"
      return misuse(
        "\(shown) is an option of \(owners.map { "\"\($0)\"" }.joined(separator: ", ")), \(here).")
    }
    if let guess = closestMatch(to: String(spelling.drop { $0 == "-" }), among: options.map(\.name)) {
      return FerryError(.usage, "unknown option \(shown). Did you mean --\(guess)?")
    }
    let remedy: String =
      command?.operands.completion == .files ? " Put -- before a path that starts with a dash." : ""
    return misuse("unknown option \(shown).\(remedy)")
  }

  /// The usage error for too few or too many operands, or nil if their number is right.
  private var operandProblem: FerryError? {
    guard let command else { return nil }
    if operands.count < command.operands.count.lowerBound {
      return misuse("`ferry \(command.name)` needs \(command.operands.usage).")
    }
    return operands.dropFirst(command.operands.count.upperBound).first.map {
      misuse("\"\(printable($0))\" is one word too many for `ferry \(command.name)`.")
    }
  }

  /// Returns the index of the command's name in `arguments`, or nil if there is none. Options may come before
  /// the command, so they and their values are skipped.
  private static func positionOfCommand(in arguments: [[UInt8]]) -> Int? {
    var position: Int = 0
    while position < arguments.count, isOption(arguments[position]) {
      let spelling: String = text(arguments[position])
      let known: [Option] = Option.common + Command.listed.flatMap(\.options)
      position += known.contains { $0.isSpelled(spelling) && $0.value != nil } ? 2 : 1
    }
    return position < arguments.count ? position : nil
  }

  /// Returns whether `word` starts with a dash. A lone dash is an operand, which means standard input.
  private static func isOption(_ word: [UInt8]) -> Bool { word.count > 1 && word.first == UInt8(ascii: "-") }
  private static func text(_ bytes: some Collection<UInt8>) -> String {
    String(decoding: bytes, as: UTF8.self)
  }

  private static func validText(_ bytes: [UInt8], of what: String) throws(FerryError) -> String {
    guard let text = String(validating: bytes, as: UTF8.self) else {
      throw FerryError(.usage, "\(what) is not UTF-8 text.")
    }
    return text
  }
}

extension Option {
  fileprivate func isSpelled(_ word: String) -> Bool {
    word == "--" + name || word == letter.map { "-\($0)" }
  }

  /// Returns whether `word` is the `--no-NAME` form of this option. That form turns a Boolean setting off for
  /// one run, or clears a device's rule.
  fileprivate func isNegated(by word: String) -> Bool {
    (isRule || isSetting && value == nil) && word == "--no-" + name
  }
}
