import FerryKit
import Platform

/// What a running command works with.
struct Context: Sendable {
  let invocation: Invocation
  let console: Console

  /// Reads the configuration and reports its unknown keys, so call it once.
  func configuration() throws(ConfigurationError) -> Configuration {
    let configuration: Configuration = try Configuration(flags: invocation.settingFlags)
    for warning in configuration.warnings { console.report(.warning(warning)) }
    return configuration
  }

  func printHelp(for command: Command?) {
    let help: Help = Help(width: min(max((StandardStream.output.size?.columns ?? 80) - 1, 30), 100))
    console.print(command.map(help.text) ?? help.overview)
  }
}
