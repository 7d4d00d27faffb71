/// The part of a reloaded configuration that a running service can apply. `SettingsReloader` computes it for
/// `ferry reload`. A setting that needs a restart keeps its old value, and is listed in `report`.
package struct SettingsChange: Sendable {
  /// The keys that a running service can change. Any other key is reported as needing a restart, which is the
  /// safe default.
  private static let reloadable: Set<String> = [
    "name", "inbox", "by-sender", "keep-free", "accept", "on-conflict", "hidden", "on-receive", "notify",
    "partial-expiry", "timeout", "limit", "compress", "outbox", "sent", "keep-sent", "exclude", "to",
    "file-settle", "folder-settle", "empty-file-settle", "unleased-settle", "ignore", "unfinished", "relay",
    "keep-replaced", "direct",
  ]

  /// The old settings with the reloadable changes applied.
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
