/// One key of the configuration file. Its flag is `--key` and its variable `FERRY_KEY`.
package struct Setting: Sendable {
  package static let all: [Setting] = [
    Setting("name", \.name, .deviceName),
    Setting("port", \.port, .port),
    Setting("interface", \.interfaces, .list),
    Setting("links", \.links, .choice),
    Setting("relay", \.relay, .flag),
    Setting("inbox", \.inbox, .path),
    Setting("accept", \.accept, .choice),
    Setting("on-conflict", \.onConflict, .choice),
    Setting("by-sender", \.bySender, .flag),
    Setting("keep-free", \.keepFree, .size),
    Setting("keep-replaced", \.keepReplaced, .lifetime),
    Setting("hidden", \.hidden, .flag),
    Setting("on-receive", \.onReceive, ValueFormat.text.optional),
    Setting("notify", \.notify, .flag),
    Setting("partial-expiry", \.partialExpiry, .duration),
    Setting("limit", \.limit, .rate),
    Setting("compress", \.compression, .choice),
    Setting("timeout", \.timeout, .seconds),
    Setting("exclude", \.outboxRules.exclude, .patterns, adds: true),
    Setting("outbox", \.outbox, .path),
    Setting("sent", \.sent, .path),
    Setting("keep-sent", \.keepSent, .lifetime),
    Setting("to", \.to, ValueFormat.recipient.optional),
    Setting("file-settle", \.outboxRules.fileSettle, .duration),
    Setting("folder-settle", \.outboxRules.folderSettle, .duration),
    Setting("empty-file-settle", \.outboxRules.emptyFileSettle, .duration),
    Setting("unleased-settle", \.outboxRules.unleasedSettle, .duration),
    Setting("ignore", \.outboxRules.ignore, .list),
    Setting("unfinished", \.outboxRules.unfinished, .list),
    Setting("web", \.web, .flag),
    Setting("web-port", \.webPort, .port),
    Setting("localsend", \.localsend, .flag),
    Setting("localsend-port", \.localsendPort, .port),
    Setting("localsend-pin", \.localsendPIN, ValueFormat.text.optional),
  ]

  package let key: String
  /// Whether a flag or variable adds to the file's list. What the file keeps private must not leave by oversight.
  let adds: Bool
  package let value: @Sendable (Settings) -> SettingValue
  let apply: @Sendable (SettingValue, PathBase, inout Settings) throws(ConfigurationError) -> Void
  let copy: @Sendable (_ from: Settings, _ to: inout Settings) -> Void
  /// A warning about a value that has just been applied, if it is probably not what was meant.
  let doubt: @Sendable (SettingValue, Settings) -> String?

  package var variable: String { "FERRY_" + String(key.uppercased().map { $0 == "-" ? "_" : $0 }) }

  private init<Value>(
    _ key: String, _ field: any WritableKeyPath<Settings, Value> & Sendable, _ format: ValueFormat<Value>,
    adds: Bool = false
  ) {
    self.key = key
    self.adds = adds
    value = { format.write($0[keyPath: field]) }
    apply = { (value, base, settings) throws(ConfigurationError) in
      settings[keyPath: field] = try format.read(value, base)
    }
    copy = { $1[keyPath: field] = $0[keyPath: field] }
    doubt = { format.warning(about: $0, readAs: $1[keyPath: field]) }
  }
}
