import NearbyPlatform

/// The result of merging the defaults, the configuration file, the environment and the flags. Each of these
/// overrides the ones before it.
///
/// Every command builds a `Configuration` as it starts, and a service builds another for `ferry reload`. It
/// does not change after its initialiser returns.
package struct Configuration: Sendable {
  package private(set) var settings: Settings
  /// Messages about unknown keys, values that are probably mistakes, and errors that were tolerated.
  package private(set) var warnings: [String] = []
  /// Whether the configuration file exists, even if it could not be parsed.
  package private(set) var hasFile: Bool = false
  /// The keys whose value in the file is overridden by a different value from a flag or a variable.
  package private(set) var overridden: [String] = []

  /// Reads the configuration file and merges it with `environment` and `flags`. The keys of `flags` are the
  /// flags' names without the dashes, and may include `home` and `config`.
  ///
  /// If `isTolerant` is true, an error in the file or in a variable becomes a warning, and the other keys
  /// still apply. A command that sends or receives must not be tolerant, because an ignored key such as
  /// `exclude` could expose private files.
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
      if let message = setting.doubt(value, settings) { warnings.append("\(place): \(message)") }
      // An empty item, as in `--exclude ''`, makes the new list replace the file's list.
      if setting.adds, !value.items.contains(SettingValue("")) {
        try setting.apply(.list(earlier.items + setting.value(settings).items), base, &settings)
      } else if file?.sets(setting.key) == true, setting.value(settings) != earlier {
        overridden.append(setting.key)
      }
    }
  }

  /// The settings as `"key": value` lines, which form a configuration file that would reproduce them.
  package var members: [String] {
    ["\"version\": \(ConfigurationFile.formatVersion)"]
      + Setting.all.map { "\"\($0.key)\": \($0.value(settings).json)" }
  }

  /// Returns the default device name, which is the host name cut to the 63 bytes that a name may have.
  private static func deviceName(from hostName: String) -> String {
    var name: String = hostName
    while name.utf8.count > 63 { name.removeLast() }
    return name.isEmpty ? "ferry" : name
  }
}

/// The flags and environment variables that `Configuration` applies on top of the file.
private struct Overrides {
  let flags: [String: SettingValue]
  let environment: [String: [UInt8]]

  /// Returns the value of the flag `key`, or else of `variable`, with that flag's or variable's name for use
  /// in messages.
  func value(_ key: String, variable: String) -> (SettingValue, place: String)? {
    if let flag = flags[key] { return (flag, "--\(key)") }
    return environment[variable].map { (.text($0), variable) }
  }

  func path(_ key: String, _ base: PathBase) throws(ConfigurationError) -> LocalPath? {
    guard let (value, place) = value(key, variable: "FERRY_\(key.uppercased())") else { return nil }
    do {
      return try ValueFormat.path.read(value, base)
    } catch {
      throw error.at(place)
    }
  }

  /// Returns the folder that an environment variable names. A relative path gives nil, as the XDG
  /// specification requires.
  func folder(_ variable: String) -> LocalPath? {
    environment[variable].map(LocalPath.init(bytes:)).flatMap { $0.isAbsolute ? $0 : nil }
  }
}
