import FerryHome
import FerryKit
import FerryWormhole
import NearbyPlatform

/// The parsed command line, the output and the keyboard of a running command. `main` passes it to the
/// command's `run` closure, which uses it to open the home or start a `Service`.
struct Context: Sendable {
  let invocation: Invocation
  let console: Console
  /// The means of asking the user questions, or nil if there is no terminal.
  var dialog: Dialog?

  init(invocation: Invocation, console: Console) {
    self.invocation = invocation
    self.console = console
    dialog = Dialog(screen: console.screen)
  }

  /// Reads the configuration and prints its warnings. A command calls either this method or `home`, and only
  /// once, or the warnings are repeated.
  func configuration(isTolerant: Bool = false) throws(ConfigurationError) -> Configuration {
    let configuration = try Configuration(flags: invocation.settingFlags, isTolerant: isTolerant)
    for warning in configuration.warnings { console.report(.warning(warning)) }
    return configuration
  }

  /// Reads the configuration, opens the home, and prints the warnings of both.
  func home(isTolerant: Bool = false) async throws -> Home {
    let home = try await Home(configuration(isTolerant: isTolerant).settings)
    for warning in await home.takeWarnings() { console.report(.warning(warning)) }
    return home
  }

  /// Opens the home, and runs `body` with a `Service` whose events are printed on the console.
  ///
  /// `seesOtherApps` adds the transports for LocalSend and browsers. `observe` is called with each event
  /// after it has been printed.
  func withService<Outcome: Sendable>(
    seesOtherApps: Bool = true, observe: @escaping @Sendable (Event) -> Void = { _ in },
    _ body: (Service) async throws -> Outcome
  ) async throws -> Outcome {
    try await withService(transports: seesOtherApps ? nil : [], observe: observe) { service, _ in
      try await body(service)
    }
  }

  /// The same with the `chosen` transports, or with those for other apps if that is nil. `body` also gets the
  /// medium that reaches other networks.
  func withService<Outcome: Sendable>(
    transports chosen: [any Transport]?, observe: @escaping @Sendable (Event) -> Void,
    _ body: (Service, WormholeMedium) async throws -> Outcome
  ) async throws -> Outcome {
    let report: @Sendable ([Event]) -> Void = { events in
      console.report(events, dialog: dialog)
      events.forEach(observe)
    }
    let home: Home = try await home()
    let wormholes = WormholeMedium(home)
    return try await Service.run(
      home, transports: chosen ?? transports(for: home), media: [wormholes],
      prompter: dialog.map(TerminalPrompter.init),
      report: report
    ) { service in
      try await alongside(
        { try await wormholes.run(in: service) }, do: { try await body(service, wormholes) })
    }
  }

  /// Asks the user to choose a nearby device or to type an address, and returns the answer.
  func pickPeer(_ prompt: String, in service: Service, with dialog: Dialog) async throws -> PeerQuery {
    switch try await dialog.pick(prompt, from: service.survey.nearby()) {
    case .device(let sighting): PeerQuery(picked: sighting)
    case .typed(let text): try PeerQuery(text)
    }
  }

  /// Prints the help for `command`, or the overview of all commands if it is nil.
  func printHelp(for command: Command?) {
    let help = Help(width: min(max((StandardStream.output.size?.columns ?? 80) - 1, 30), 100))
    console.print(command.map(help.text) ?? help.overview)
  }
}

extension Invocation {
  /// Returns the home if it already has a key, and otherwise nil. Completion and the welcome text use this
  /// method, because they must neither create a home nor print errors.
  func existingHome() async -> Home? {
    guard let settings = try? Configuration(flags: settingFlags).settings,
      (try? Input.file(at: settings.identity)) != nil
    else { return nil }
    return try? await Home(settings)
  }
}
