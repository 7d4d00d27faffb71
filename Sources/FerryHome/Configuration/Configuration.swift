import NearbyPlatform

/// The settings in force: defaults, then the file, then the environment, then flags.
package struct Configuration: Sendable {
  package private(set) var settings: Settings
  /// Unknown keys in the file, values that probably do not say what was meant, and the slips that were tolerated.
  package private(set) var warnings: [String] = []
  package private(set) var hasFile: Bool = false
  /// The keys to which the file gives one value, and a flag or variable another.
  package private(set) var overridden: [String] = []

  /// `flags` are keyed by their names without the dashes; `home` and `config` count too.
  ///
  /// If it `isTolerant`, a slip in the file or a variable becomes a warning, and the other keys still count. That is
  /// for commands that only look or steer. One that acts on the settings could leak what a lost key keeps private.
  package init(
    flags: [String: SettingValue], isTolerant: Bool = false,
    environment: [String: [UInt8]] = ThisProcess.environment,
    hostName: String = ThisProcess.hostName, currentDirectory: LocalPath = ThisProcess.currentDirectory
  ) throws(ConfigurationError) {
    let overrides = Overrides(flags: flags, environment: environment.filter { !$0.value.isEmpty })
    let base = PathBase(
      userHome: overrides.folder("HOME") ?? ThisProcess.accountHome, folder: currentDirectory)
    let name: String = Self.deviceName(from: hostName)
    if let home = try overrides.path("home", base) {
      settings = Settings(home: home, name: name)
    } else if let home = base.userHome {
      settings = Settings(
        folders: home.appending("Ferry"),
        configuration: (overrides.folder("XDG_CONFIG_HOME") ?? home.appending(".config")).appending("ferry"),
        state: (overrides.folder("XDG_STATE_HOME") ?? home.appending(".local/state")).appending("ferry"),
        name: name)
    } else {
      throw ConfigurationError("this user has no home folder. Set HOME, or pass --home DIR.")
    }

    let chosenFile: LocalPath? = try overrides.path("config", base)
    settings.configFile = chosenFile ?? settings.configFile
    var file: ConfigurationFile?
    do {
      file = try ConfigurationFile(at: settings.configFile)
      hasFile = file != nil
    } catch {
      guard isTolerant else { throw error }
      warnings.append(error.description)
      file = ConfigurationFile(salvaging: settings.configFile)
      hasFile = true
    }
    if let chosenFile, !hasFile {
      throw ConfigurationError("the configuration file \(chosenFile) does not exist.")
    }
    warnings += try file?.apply(to: &settings, userHome: base.userHome, isTolerant: isTolerant) ?? []

    for setting in Setting.all {
      guard let (value, place) = overrides.value(setting.key, variable: setting.variable) else { continue }
      let earlier: SettingValue = setting.value(settings)
      do {
        try setting.apply(value, base, &settings)
      } catch {
        guard isTolerant, flags[setting.key] == nil else { throw error.at(place) }
        warnings.append(error.at(place).description)
        continue
      }
      if let doubt = setting.doubt(value, settings) { warnings.append("\(place): \(doubt)") }
      if setting.adds, !value.items.contains(SettingValue("")) {
        try setting.apply(.list(earlier.items + setting.value(settings).items), base, &settings)
      } else if file?.sets(setting.key) == true, setting.value(settings) != earlier {
        overridden.append(setting.key)
      }
    }
  }

  /// The settings as the members of a configuration file that would reproduce them.
  package var members: [String] {
    ["\"version\": \(ConfigurationFile.formatVersion)"]
      + Setting.all.map { "\"\($0.key)\": \($0.value(settings).json)" }
  }

  private static func deviceName(from hostName: String) -> String {
    var name: String = hostName
    while name.utf8.count > 63 { name.removeLast() }
    return name.isEmpty ? "ferry" : name
  }
}

private struct Overrides {
  let flags: [String: SettingValue]
  let environment: [String: [UInt8]]

  func value(_ key: String, variable: String) -> (SettingValue, place: String)? {
    flags[key].map { ($0, "--\(key)") } ?? environment[variable].map { (.text($0), variable) }
  }

  func path(_ key: String, _ base: PathBase) throws(ConfigurationError) -> LocalPath? {
    guard let (value, place) = value(key, variable: "FERRY_\(key.uppercased())") else { return nil }
    do { return try ValueFormat.path.read(value, base) } catch { throw error.at(place) }
  }

  /// The XDG specification says to ignore a relative path.
  func folder(_ variable: String) -> LocalPath? {
    environment[variable].map(LocalPath.init(bytes:)).flatMap { $0.isAbsolute ? $0 : nil }
  }
}
