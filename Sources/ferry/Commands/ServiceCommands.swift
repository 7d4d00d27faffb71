import FerryHome
import FerryKit
import FerryWormhole
import NearbyPlatform

/// The commands that run the service, and the command that reloads its settings.
extension Command {
  static let run = Command(
    name: "run", summary: "Receive, and send whatever is dropped in the outbox",
    details: ["This is `ferry receive` and `ferry watch` in one process, with the options of both."],
    options: Option.receiving + Option.watching + Option.servers, examples: ["ferry run"],
    isService: \.isContinuous
  ) { try await $0.serve(receives: true, watches: true) }

  static let receive = Command(
    name: "receive", operands: Operands(usage: "[CODE]", count: 0...Int.max),
    summary: "Advertise this device and receive into the inbox",
    details: [
      """
      Trusted devices are accepted. With --accept ask, others get a question on a terminal, \
      or wait for `ferry accept`.
      """,
      """
      With a CODE from `ferry send --code` or any magic-wormhole client, it receives that one transfer from any \
      network, advertises nothing, and exits. It can run beside `ferry run`.
      """,
    ],
    options: Option.receiving + [.links, .relay] + Option.servers,
    examples: [
      "ferry receive --inbox ~/Downloads", "ferry receive --stdout --once | tar x",
      "ferry receive 7-guitarist-revenge",
    ],
    isService: \.isContinuous
  ) { try await $0.serve(receives: true, watches: false) }

  static let watch = Command(
    name: "watch", summary: "Send whatever is dropped in the outbox",
    details: [
      """
      Outbox/@NAME/ goes to that trusted device or group, and Outbox/@all/ to every one. Other items go to --to, \
      or else to the only trusted device. Items wait while the device is away, and move to Sent once delivered.
      """
    ],
    options: Option.watching + Option.servers, examples: ["ferry watch --outbox ~/Scans --to bob"],
    isService: \.isContinuous
  ) { try await $0.serve(receives: false, watches: true) }

  static let reload = Command(
    name: "reload", summary: "Make the running service read its settings again",
    details: [
      """
      It names the settings that changed, and those that need a restart. If the file is wrong, or names a folder \
      that cannot be used, nothing changes.
      """
    ], examples: ["ferry reload"]
  ) { context in
    let home: Home
    do {
      home = try await context.home()
    } catch let error as ConfigurationError {
      throw FerryError(notReloadedBecause: error)
    }
    let report: ReloadReport = try await ControlClient(home).reloadSettings()
    context.console.result(report.summary, json: ["event": "reloaded"] + report.json)
    return .done
  }
}

extension Option {
  fileprivate static let once = Option("once", nil, "Exit after one transfer.")
  fileprivate static let standardOutput = Option(
    "stdout", nil, "Write one file or stream to standard output, then exit.")

  fileprivate static let receiving: [Option] =
    [
      Option(
        "inbox", "DIR", "Where files arrive (default: ~/Ferry/Inbox).", completion: .folders, isSetting: true),
      Option("port", "N", "The port to listen on (default: 23779; 0 for any).", isSetting: true),
      accept,
      Option(
        "on-conflict", oneOf: Settings.Conflict.self,
        "What to do with a file whose name is taken by a different one (default: rename)."),
      Option(
        "by-sender", nil, "Put what each device sends in a folder of its own, Inbox/NAME/.", isSetting: true),
      Option(
        "keep-free", "SIZE", "Make transfers wait that would leave less free space, as in 10GB.",
        isSetting: true),
      Option(
        "keep-replaced", "TIME", "Delete unchanged items from Replaced after this long, as in 30d.",
        isSetting: true),
      once, standardOutput,
      Option("hidden", nil, "Do not advertise; be reachable by address only.", isSetting: true),
      Option("on-receive", "CMD", "Run this shell command after each arrival.", isSetting: true),
      Option("notify", nil, "Show desktop notifications (default; --no-notify for none).", isSetting: true),
    ] + gateways

  fileprivate static let watching: [Option] =
    [
      Option(
        "outbox", "DIR", "The folder to watch (default: ~/Ferry/Outbox).", completion: .folders,
        isSetting: true),
      Option(
        "sent", "DIR", "Where delivered items move (default: ~/Ferry/Sent).", completion: .folders,
        isSetting: true),
      Option(
        "keep-sent", "TIME", "Delete unchanged items from Sent after this long, as in 30d.", isSetting: true),
      Option(
        "to", "PEER", "Where items outside Outbox/@NAME/ go.", completion: .peers, repetition: .isRefused,
        isSetting: true),
      peerPIN,
    ] + sending
}

extension Invocation {
  /// Whether the service runs until it is stopped, and not just for one transfer.
  fileprivate var isContinuous: Bool { !has(.once) && !has(.standardOutput) && operands.isEmpty }
}

extension Context {
  /// Runs the service. If `receives` is true it receives into the inbox, and if `watches` is true it sends
  /// from the outbox.
  fileprivate func serve(receives: Bool, watches: Bool) async throws -> ExitStatus {
    let code: WormholeCode? = try enteredCode
    let mode: InboxService.Mode =
      if invocation.has(.standardOutput) {
        .standardOutput
      } else if invocation.has(.once) || code != nil {
        .once
      } else {
        .continuous
      }
    if mode == .standardOutput { console.giveUpOutput() }
    // With `--once` the received paths go to standard output, so that `file=$(ferry receive --once)` works.
    let printPaths: @Sendable (Event) -> Void = { event in
      guard mode == .once, !console.isJSON, case .received(_, let paths, nil) = event else { return }
      for path in paths { console.print(path.description) }
    }
    if let code {
      try await receive(code, mode: mode, observe: printPaths)
      return .done
    }
    let status: ExitStatus = try await withService(observe: printPaths) { (service) -> ExitStatus in
      if mode == .standardOutput, !watches, let status = try await takeStreamFromService(of: service.home) {
        return status
      }
      if mode == .continuous, let missing = service.node.awaitMissingInterfaces() {
        service.report(.warning("\(missing.message) Ferry waits for it to appear."))
      }
      if mode == .continuous, let risk = await onBlockingThreads({ service.home.settings.remoteStateRisk }) {
        service.report(.warning("\(risk.summary). \(risk.remedy)"))
      }
      var roles: [any ServiceRole] = []
      if receives {
        let inbox = try await InboxService(service, mode: mode)
        roles += [inbox] + (try await gateways(into: inbox, of: service))
      }
      if watches { roles.append(try await OutboxService(service)) }
      roles.append(SettingsReloader(service) { try Configuration(flags: invocation.settingFlags) })
      try await service.serve(roles)
      return .done
    }
    try Task.checkCancellation()
    return status
  }
}
