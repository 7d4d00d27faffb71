import FerryHome
import FerryKit
import NearbyPlatform

/// What a running command works with.
struct Context: Sendable {
  let invocation: Invocation
  let console: Console
  /// Nil when nobody is at a terminal.
  var dialog: Dialog?

  init(invocation: Invocation, console: Console) {
    self.invocation = invocation
    self.console = console
    dialog = Dialog(screen: console.screen)
  }

  /// Reads the configuration and reports its unknown keys, so call it, or `home`, once.
  func configuration(isTolerant: Bool = false) throws(ConfigurationError) -> Configuration {
    let configuration = try Configuration(flags: invocation.settingFlags, isTolerant: isTolerant)
    for warning in configuration.warnings { console.report(.warning(warning)) }
    return configuration
  }

  func home(isTolerant: Bool = false) async throws -> Home {
    let home = try await Home(configuration(isTolerant: isTolerant).settings)
    for warning in await home.takeWarnings() { console.report(.warning(warning)) }
    return home
  }

  /// `observe` sees each event after it has been shown.
  func withService<Outcome: Sendable>(
    seesOtherApps: Bool = true, observe: @escaping @Sendable (Event) -> Void = { _ in },
    _ body: (Service) async throws -> Outcome
  ) async throws -> Outcome {
    let report: @Sendable ([Event]) -> Void = { events in
      console.report(events, dialog: dialog)
      events.forEach(observe)
    }
    let home: Home = try await home()
    return try await Service.run(
      home, transports: seesOtherApps ? transports(for: home) : [],
      prompter: dialog.map(TerminalPrompter.init), report: report,
      body)
  }

  /// Lets the user choose among the devices nearby.
  func pickPeer(_ prompt: String, in service: Service, with dialog: Dialog) async throws -> PeerQuery {
    switch try await dialog.pick(prompt, from: service.survey.nearby()) {
    case .device(let sighting): PeerQuery(picked: sighting)
    case .typed(let text): try PeerQuery(text)
    }
  }

  func printHelp(for command: Command?) {
    let help = Help(width: min(max((StandardStream.output.size?.columns ?? 80) - 1, 30), 100))
    console.print(command.map(help.text) ?? help.overview)
  }
}

extension Invocation {
  /// The home, if it has been used before. Looking must not make a key, nor complain.
  func existingHome() async -> Home? {
    guard let settings = try? Configuration(flags: settingFlags).settings,
      (try? Input.file(at: settings.identity)) != nil
    else { return nil }
    return try? await Home(settings)
  }
}
