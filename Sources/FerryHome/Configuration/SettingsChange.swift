/// What a running service made of its configuration when it read it again. Each list holds keys.
package struct ReloadReport: Sendable, Codable, Equatable {
  /// Changed, and now in force.
  package var applied: [String] = []
  /// The new value of each of those, as the file would have it.
  package var values: [String: String] = [:]
  /// Changed, but in force only after a restart.
  package var needRestart: [String] = []
  /// The file has another value than the service's flag or variable, which wins.
  package var overridden: [String] = []

  package init() {}

  /// Adds what another service of the same home reported.
  package mutating func merge(_ other: ReloadReport) {
    values.merge(other.values) { first, _ in first }
    for list in [\ReloadReport.applied, \.needRestart, \.overridden] {
      let known: [String] = self[keyPath: list]
      self[keyPath: list] += other[keyPath: list].filter { !known.contains($0) }
    }
  }

  package var json: JSONObject { ["applied": applied, "needRestart": needRestart, "overridden": overridden] }
}

/// The step from the settings in force to a configuration that was read later, as far as a running service can go.
package struct SettingsChange: Sendable {
  /// A key that is not here is said to need a restart, which is true of any.
  private static let reloadable: Set<String> = [
    "name", "inbox", "by-sender", "keep-free", "accept", "on-conflict", "hidden", "on-receive", "notify",
    "partial-expiry", "timeout", "limit", "compress", "outbox", "sent", "keep-sent", "exclude", "to",
    "file-settle", "folder-settle", "empty-file-settle", "unleased-settle", "ignore", "unfinished", "relay",
    "keep-replaced",
  ]

  package private(set) var settings: Settings
  package private(set) var report = ReloadReport()

  package init(from old: Settings, to configuration: Configuration) {
    settings = old
    report.overridden = configuration.overridden
    for setting in Setting.all where setting.value(old) != setting.value(configuration.settings) {
      guard Self.reloadable.contains(setting.key) else {
        report.needRestart.append(setting.key)
        continue
      }
      setting.copy(configuration.settings, &settings)
      report.applied.append(setting.key)
      report.values[setting.key] = setting.value(settings).json
    }
  }
}
