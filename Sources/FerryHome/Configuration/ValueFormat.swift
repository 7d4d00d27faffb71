import NearbyPlatform

/// How one kind of setting is read and written back. Flags, variables and the file all go through it.
package struct ValueFormat<Value>: Sendable {
  package let read: @Sendable (SettingValue, PathBase) throws(ConfigurationError) -> Value
  let write: @Sendable (Value) -> SettingValue
  /// How a value was read, if its writer probably meant something else.
  var doubt: @Sendable (_ written: String, _ read: Value) -> String? = { _, _ in nil }

  package func warning(about written: SettingValue, readAs value: Value) -> String? {
    doubt(written.word ?? "", value).map { "\(written.json) is read as \($0)" }
  }
}

/// What `~` and a relative path start from.
package struct PathBase: Sendable {
  let userHome: LocalPath?
  let folder: LocalPath

  package static var ofThisProcess: PathBase {
    PathBase(
      userHome: ThisProcess.environment["HOME"].map(LocalPath.init(bytes:)),
      folder: ThisProcess.currentDirectory)
  }
}

extension ValueFormat {
  /// `expectation` completes the sentence "… is not".
  fileprivate init(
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

  /// Empty text turns the setting off.
  var optional: ValueFormat<Value?> {
    ValueFormat<Value?>(
      read: { (value, base) throws(ConfigurationError) in value.word == "" ? nil : try read(value, base) },
      write: { $0.map(write) ?? .null }, doubt: { written, value in value.flatMap { doubt(written, $0) } })
  }
}

extension ValueFormat where Value: RawRepresentable<String> & CaseIterable & Sendable {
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
      $0.word.flatMap(Quantity.init).flatMap { $0.unit.isEmpty ? UInt16(exactly: $0.amount) : nil }
    })
}

extension ValueFormat<Int> {
  package static let count = ValueFormat(
    "a whole number above 0", write: { .number("\($0)") },
    read: {
      $0.word.flatMap { Int($0) }.flatMap { $0 > 0 ? $0 : nil }
    })
}

extension ValueFormat<String> {
  static let text = ValueFormat(
    "UTF-8 text", write: { SettingValue($0) },
    read: {
      $0.word.flatMap { $0.utf8.contains(0) ? nil : $0 }
    })

  /// One device or group, also as its folder in the outbox is spelled. No trusted device's name starts with `@`.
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
  /// A list, or one text with commas between the items.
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

extension ValueFormat<Duration> {
  /// A bare number is refused: 7 could be days, and 50 milliseconds.
  package static let duration: ValueFormat = time(
    "a time with its unit, such as \"50 ms\", \"2 s\" or \"7 days\""
  ) {
    $0.amount == 0 && $0.unit.isEmpty ? 0 : $0.seconds
  }

  package static let seconds: ValueFormat = time("a number of seconds, or a time such as \"2 min\"") {
    $0.unit.isEmpty ? $0.amount : $0.seconds
  }

  private static func time(_ expectation: String, seconds: @escaping @Sendable (Quantity) -> Double?)
    -> ValueFormat
  {
    let century: Double = 100 * 365 * 86400
    return ValueFormat(expectation) { duration in
      let total = Int((duration / .milliseconds(1)).rounded())
      let units: [(name: String, size: Int)] = [
        ("d", 86_400_000), ("h", 3_600_000), ("min", 60000), ("s", 1000),
      ]
      let unit: (name: String, size: Int) = units.first { total > 0 && total % $0.size == 0 } ?? ("ms", 1)
      return SettingValue("\(total / unit.size) \(unit.name)")
    } read: {
      $0.word.flatMap(Quantity.init).flatMap(seconds).map {
        .milliseconds(Int((min($0, century) * 1000).rounded()))
      }
    }
  }
}

extension ValueFormat<Duration?> {
  /// How long something is kept before it is deleted, so nothing is guessed.
  static let lifetime = ValueFormat(
    read: { (value, base) throws(ConfigurationError) in
      if value.turnsLimitOff || value.word?.lowercased() == "forever" { return nil }
      let quantity: Quantity? = value.word.flatMap(Quantity.init)
      guard quantity?.unit.lowercased() != "m" else {
        throw ConfigurationError(
          "\(value.json) could be minutes or months. Write it like \"5 min\" or \"90 days\".")
      }
      guard quantity?.unit != "" || quantity?.amount != 0, value.word?.lowercased() != "never" else {
        throw ConfigurationError(
          "\(value.word ?? "") could mean not at all or for ever. Write \"0 s\" or \"off\".")
      }
      return try ValueFormat<Duration>.duration.read(value, base)
    }, write: { $0.map(ValueFormat<Duration>.duration.write) ?? SettingValue("off") })
}

extension ValueFormat<Int64?> {
  static let rate = ValueFormat(
    read: { (value, _) throws(ConfigurationError) in
      if value.turnsLimitOff { return nil }
      let quantity: Quantity? = value.word.flatMap(Quantity.init)
      guard quantity?.isBitsOrBytes != true else {
        throw ConfigurationError(
          "\(value.json) could be bits or bytes. Write it like \"5 MB/s\" or \"40 Mbit/s\".")
      }
      guard let rate = quantity?.bytesPerSecond.flatMap({ Int64(exactly: $0.rounded(.up)) }) else {
        throw ConfigurationError(
          "\(value.json) is not a rate such as \"500k\", \"1.5M\", \"5 MB/s\" or \"off\".")
      }
      return rate == 0 ? nil : rate
    }, write: { $0.map { .number("\($0)") } ?? SettingValue("off") },
    doubt: { written, rate in
      guard let rate, rate < 10_000, Quantity(written)?.unit == "" else { return nil }
      return "\(rate) bytes a second. Give a unit, as in \"\(written) MB/s\" or \"\(written) kB/s\"."
    })

  package static let size = ValueFormat(
    read: { (value, _) throws(ConfigurationError) in
      if value.turnsLimitOff { return nil }
      guard let size = value.word.flatMap(Quantity.init)?.bytes.flatMap({ Int64(exactly: $0.rounded()) })
      else {
        throw ConfigurationError(
          "\(value.json) is not a size such as \"500 MB\", \"1.5 GB\", \"2 GiB\" or \"off\".")
      }
      return size
    }, write: { $0.map { .number("\($0)") } ?? SettingValue("off") },
    doubt: { written, size in
      guard let size, (1..<10_000).contains(size), Quantity(written)?.unit == "" else { return nil }
      return "\(size) bytes. Give a unit, as in \"\(written) GB\" or \"\(written) MB\"."
    })
}

extension SettingValue {
  fileprivate var turnsLimitOff: Bool {
    self == .flag(false) || ["", "off", "none", "unlimited"].contains(word?.lowercased())
  }
}

extension ValueFormat<LocalPath> {
  package static let path = ValueFormat(
    read: { (value, base) throws(ConfigurationError) in
      guard case .text(let bytes) = value, value.word != "", !bytes.contains(0) else {
        throw ConfigurationError("\(value.json) is not a path.")
      }
      let path = LocalPath(bytes: bytes)
      var parts: [ArraySlice<UInt8>] = path.components
      var start: LocalPath = path.isAbsolute ? "/" : base.folder
      let first: String = path.isAbsolute ? "" : String(decoding: parts.first ?? [], as: UTF8.self)
      if ["~", "$HOME", "${HOME}"].contains(first), let home = base.userHome {
        start = home
        parts.removeFirst()
      } else if first.first.map({ "~$%".contains($0) || $0.isWhitespace }) == true || first.contains(":\\") {
        // Taken as relative, these would quietly make a folder with an odd name.
        throw ConfigurationError("\(value.json) is not a path that starts with /, ~/, ./ or a folder's name.")
      }
      return parts.filter { $0 != [UInt8(ascii: ".")] }.reduce(start) { $0.appending($1) }
    }, write: { .text($0.bytes) },
    doubt: { written, path in
      guard !String(decoding: path.name, as: UTF8.self).hasUnseenCharacter else {
        return "a folder whose name has a character that cannot be seen."
      }
      return literalReading(of: written).map { "the folder \(path). \($0)" }
    })

  /// Why text that looks like something else is only a path here.
  private static func literalReading(of written: String) -> String? {
    if ["off", "no", "none", "false", "never", "null", "disabled"].contains(written.lowercased()) {
      return "It cannot be turned off. If you mean that folder, write \"./\(written)\"."
    }
    let parts: [Substring] = written.split(separator: "/")
    if !written.hasPrefix("/"), parts.count > 1, parts[0].hasSuffix(":") {
      return "Write a path on this machine, such as \"/srv/in\", and not a URL or a host."
    }
    // Any variable at the start was either replaced or refused.
    let rest: Substring = written.dropFirst()
    let hasVariable: Bool = zip(rest, rest.dropFirst()).contains { $0 == "$" && ($1.isLetter || $1 == "{") }
    return hasVariable ? "Only ~ and $HOME at the start are replaced, so write the rest out." : nil
  }
}

extension String {
  /// What pasting and foreign line ends leave behind: a control character, a no-break space or a last space.
  fileprivate var hasUnseenCharacter: Bool {
    hasSuffix(" ") || unicodeScalars.contains { $0.properties.generalCategory == .control || $0 == "\u{A0}" }
  }
}
