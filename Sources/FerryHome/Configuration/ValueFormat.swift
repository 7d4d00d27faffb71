import NearbyPlatform

/// The conversion between a written `SettingValue` and a typed value, such as a port or a duration.
///
/// Flags, environment variables and the configuration file share these formats, so they accept the same
/// spellings. `read` must accept what `write` produces.
package struct ValueFormat<Value>: Sendable {
  package let read: @Sendable (SettingValue, PathBase) throws(ConfigurationError) -> Value
  let write: @Sendable (Value) -> SettingValue
  /// Describes how a value was interpreted if the user probably meant something else, and otherwise returns
  /// nil.
  var doubt: @Sendable (_ written: String, _ read: Value) -> String? = { _, _ in nil }

  /// Returns a warning if `written` is valid but the user probably did not mean `value`.
  package func warning(about written: SettingValue, readAs value: Value) -> String? {
    doubt(written.word ?? "", value).map { "\(written.json) is read as \($0)" }
  }
}

extension ValueFormat {
  /// Creates a format whose `read` closure returns nil for an invalid value. The error message is then "VALUE
  /// is not `expectation`."
  init(
    _ expectation: String, write: @escaping @Sendable (Value) -> SettingValue,
    read: @escaping @Sendable (SettingValue) -> Value?,
    doubt: @escaping @Sendable (String, Value) -> String? = { _, _ in nil }
  ) {
    self.write = write
    self.doubt = doubt
    self.read = { (value, _) throws(ConfigurationError) in
      guard let result = read(value) else { throw ConfigurationError("\(value.json) is not \(expectation).") }
      return result
    }
  }

  /// This format for an optional setting, in which empty text means nil.
  var optional: ValueFormat<Value?> {
    ValueFormat<Value?>(
      read: { (value, base) throws(ConfigurationError) in value.word == "" ? nil : try read(value, base) },
      write: { $0.map(write) ?? .null }, doubt: { written, value in value.flatMap { doubt(written, $0) } })
  }
}

extension ValueFormat where Value: RawRepresentable<String> & CaseIterable & Sendable {
  /// The format of an enumeration, which accepts the raw value of any case in any letter case.
  static var choice: ValueFormat {
    ValueFormat("one of " + Value.allCases.map(\.rawValue).joined(separator: ", ")) {
      SettingValue($0.rawValue)
    } read: {
      $0.word.flatMap { Value(rawValue: $0.lowercased()) }
    }
  }
}

extension ValueFormat<Bool> {
  package static let flag = ValueFormat(
    "true or false", write: { .flag($0) },
    read: { value in
      if case .flag(let isOn) = value { return isOn }
      let word: String = value.word?.lowercased() ?? ""
      if ["true", "yes", "on", "1"].contains(word) { return true }
      return ["false", "no", "off", "0"].contains(word) ? false : nil
    })
}

extension ValueFormat<UInt16> {
  package static let port = ValueFormat(
    "a port from 0 to 65535", write: { .number("\($0)") },
    read: {
      guard let quantity = $0.word.flatMap(Quantity.init), quantity.unit.isEmpty else { return nil }
      return UInt16(exactly: quantity.amount)
    })
}

extension ValueFormat<Int> {
  package static let count = ValueFormat(
    "a whole number above 0", write: { .number("\($0)") },
    read: {
      guard let text = $0.word, let number = Int(text), number > 0 else { return nil }
      return number
    })
}

extension ValueFormat<String> {
  static let text = ValueFormat(
    "UTF-8 text", write: { SettingValue($0) },
    read: {
      $0.word.flatMap { $0.utf8.contains(0) ? nil : $0 }
    })

  /// The format of one device's or group's name. A leading `@`, as in the outbox's folder names, is removed.
  /// That is unambiguous, because no trusted device's name starts with `@`.
  static let recipient = ValueFormat(
    read: { (value, base) throws(ConfigurationError) in
      var single: SettingValue = value
      if case .list(let items) = value {
        guard items.count == 1 else {
          throw ConfigurationError("it takes one device, not a list of \(items.count). \(adviceForSeveral)")
        }
        single = items[0]
      }
      let name: String = try text.read(single, base)
      return name.count > 1 && name.hasPrefix("@") ? String(name.dropFirst()) : name
    }, write: { SettingValue($0) })

  private static let adviceForSeveral: String =
    "To reach several, name a group from `ferry group`, or put items in Outbox/@all."

  static let deviceName = ValueFormat(
    "a name of 1 to 63 bytes of UTF-8", write: { SettingValue($0) },
    read: {
      $0.word.flatMap { (1...63).contains($0.utf8.count) ? $0 : nil }
    }, doubt: { _, name in name.hasUnseenCharacter ? "a name with a character that cannot be seen." : nil })
}

extension ValueFormat<[String]> {
  /// The format of a list of texts. It also accepts one text with commas between the items.
  static let list = ValueFormat(
    "a list of texts", write: { .list($0.map(SettingValue.init)) },
    read: { value in
      guard case .list(let items) = value else {
        return value.word?.split(separator: ",").map { trimmed($0) }.filter { !$0.isEmpty }
      }
      let words: [String] = items.compactMap(\.word).filter { !$0.isEmpty }
      return words.count == items.count ? words : nil
    })
}

extension String {
  /// Whether the text has a control character, a no-break space or a trailing space. Pasting and Windows line
  /// ends leave such invisible characters behind.
  var hasUnseenCharacter: Bool {
    hasSuffix(" ") || unicodeScalars.contains { $0.properties.generalCategory == .control || $0 == "\u{A0}" }
  }
}
