import FerryGateways
import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

extension Command {
  static let share: Command = Command(
    name: "share", operands: Operands(usage: "PATH...", count: 1...Int.max, completion: .files),
    summary: "Offer files to a browser by link and QR code",
    details: [
      """
      Anyone who has the link can download the files, and a folder as a ZIP, until Ctrl-C or --expire. \
      The link is plain HTTP, so use it on a network you trust.
      """
    ],
    options: [.expire, .webPort, .limit], examples: ["ferry share report.pdf Photos --expire 10m"],
    isService: \.isEndless
  ) { context in
    let lifetime: Duration? = try context.invocation.value(of: .expire, as: .duration)
    let resource: Resource = try await Resource.files(at: context.invocation.paths).scanned()
    try await context.withService { service in
      for omission in resource.leftOut {
        service.report(.warning("left out \(omission.path): \(omission.reason)"))
      }
      let share: WebShare = try WebShare(
        resource, service: service, lifetime: lifetime, mayMove: !context.invocation.has(.webPort))
      let size: String = formattedSize(resource.totalBytes ?? 0)
      context.console.say(
        "Sharing \(resource.name) (\(size)) until \(lifetime == nil ? "" : "it expires, or ")Ctrl-C.")
      context.show(share.site)
      // On a terminal the link is in the message that follows.
      if !context.console.isJSON, !StandardStream.output.isTerminal || context.console.verbosity == .quiet {
        share.site.links.first.map(context.console.print)
      }
      try await service.serve([share])
    }
    return .done
  }
}

extension Option {
  fileprivate static let expire: Option = Option(
    "expire", "TIME", "End after this long, as in 90s, 10m or 2h.")
  fileprivate static let webPort: Option = Option(
    "web-port", "N", "The port of the browser page (default: 23780).", isSetting: true)

  static let pin: Option = Option("pin", "PIN", "The PIN to give a LocalSend device that asks for one.")
  /// Not `--pin`, which on `ferry run` would seem to guard the inbox.
  static let peerPIN: Option = Option("peer-pin", "PIN", pin.help)

  static let gateways: [Option] = [
    Option("web", nil, "Also receive from browsers, by a link and QR code.", isSetting: true),
    webPort,
    Option("localsend", nil, "Also receive from the LocalSend apps.", isSetting: true),
    Option("localsend-port", "N", "The port for LocalSend (default: 53317).", isSetting: true),
    Option("localsend-pin", "PIN", "Ask LocalSend senders for this PIN.", isSetting: true),
  ]
}

extension Invocation {
  /// A share has no end of its own to fall short of, so being stopped is how it finishes.
  fileprivate var isEndless: Bool { true }
}

extension Context {
  func transports(for settings: Settings) throws -> [any Transport] {
    [LocalSendTransport(settings, pin: try invocation.text(of: .pin) ?? invocation.text(of: .peerPIN))]
  }

  /// The gateways that the settings ask for, listening already.
  func gateways(into inbox: InboxService, of service: Service) async throws -> [any ServiceRole] {
    let settings: Settings = service.home.settings
    guard inbox.mode != .standardOutput else {
      if invocation.settingFlags["web"] != nil && settings.web
        || invocation.settingFlags["localsend"] != nil && settings.localsend
      {
        throw invocation.misuse(
          "--stdout takes only transfers from Ferry, so it cannot go with --web or --localsend.")
      }
      return []
    }
    var roles: [any ServiceRole] = []
    if settings.localsend,
      let transport = service.directory.transports.lazy.compactMap({ $0 as? LocalSendTransport }).first
    {
      roles.append(try await LocalSendReceiver(inbox, service: service, transport: transport))
    }
    if settings.web {
      let receiver: WebReceiver = try WebReceiver(inbox, settings: settings)
      show(receiver.site)
      if settings.accept == .trusted {
        service.report(
          .warning("a browser is never trusted, so --accept trusted declines every upload. Use --accept ask.")
        )
      }
      roles.append(receiver)
    }
    return roles
  }

  /// The `ready` message that follows has the link itself.
  fileprivate func show(_ site: WebSite) {
    if console.verbosity != .quiet, !console.isJSON {
      do {
        let code: [String] = try site.codeLines(
          inColour: console.screen.theme.hasColour, within: StandardStream.error.size?.columns)
        console.say(code.isEmpty ? "The terminal is too narrow for a QR code." : code.joined(separator: "\n"))
      } catch {
        console.report(.warning("there is no QR code: \(error)"))
      }
    }
    for link in site.links.dropFirst() { console.say("On another network of this machine: \(link)") }
    console.report(.warning(WebSite.caution))
  }
}
