/// The definition of one configuration key: its name, its property in `Settings` and the format of its value.
///
/// Reading, printing and reloading the configuration all iterate over `all`, so every key must be listed
/// there. A key's flag, if it has one, is `--key`, and its environment variable is `FERRY_KEY`.
package struct Setting: Sendable {
  package static let all: [Setting] = [
    Setting("name", \.name, .deviceName),
    Setting("port", \.port, .port),
    Setting("interface", \.interfaces, .list),
    Setting("links", \.links, .choice),
    Setting("relay", \.relay, .flag),
    Setting("direct", \.direct, .choice),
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
    Setting("mailbox-server", \.mailboxServer, .mailboxURL),
    Setting("transit-server", \.transitServer, .relayAddress),
  ]

  package let key: String
  /// Whether a flag or a variable adds to the list in the file instead of replacing it. This keeps one
  /// `--exclude` from exposing what the file excludes.
  let adds: Bool
  /// Returns this setting's current value, in the form that the configuration file would have.
  package let value: @Sendable (Settings) -> SettingValue
  /// Parses a written value and stores it in the settings.
  let apply: @Sendable (SettingValue, PathBase, inout Settings) throws(ConfigurationError) -> Void
  /// Copies this setting's property from one `Settings` to another.
  let copy: @Sendable (_ from: Settings, _ to: inout Settings) -> Void
  /// Returns a warning if a written value, which has just been applied to the settings, is probably a
  /// mistake.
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
    copy = { source, target in target[keyPath: field] = source[keyPath: field] }
    doubt = { written, settings in format.warning(about: written, readAs: settings[keyPath: field]) }
  }
}
