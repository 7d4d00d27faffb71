import FerryGateways
import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP
import NearbyResources

extension Command {
  static let page = Command(
    name: "page", operands: Operands(usage: "[on|off]", count: 0...1, completion: .words(["on", "off"])),
    summary: "Show the link and QR code by which a phone sends and receives",
    details: [
      """
      It turns the page on in the running service. The link ends with `ferry page off`, when this machine leaves \
      the network, or after an idle hour. A browser that has the page open is a device that `ferry peers` lists. \
      The link is plain HTTP, so use it on a network you trust.
      """
    ],
    examples: ["ferry page", "ferry send photo.jpg --to browser:1a2b3c4d", "ferry page off"]
  ) { context in
    guard let isOn = ["on": true, "off": false][try context.invocation.operand?.lowercased() ?? "on"] else {
      throw context.invocation.misuse("the page is either on or off.")
    }
    let client = PageClient(try await context.home())
    guard isOn else {
      try await client.close()
      context.console.confirm("The page is off, and its link no longer works.", json: ["event": "page"])
      return .done
    }
    let links: [String] = try await client.open()
    context.show(links)
    for link in links.prefix(1) { context.console.result(link, json: ["event": "page", "web": link]) }
    return .done
  }

  static let share = Command(
    name: "share", operands: Operands(usage: "PATH...", count: 1...Int.max, completion: .files),
    summary: "Offer files to a browser by link and QR code",
    details: [
      """
      Anyone who has the link can download the files, and a folder as a ZIP, until Ctrl-C, until this machine \
      leaves the network, or until --expire or else an idle hour. The link is plain HTTP, so use it on a network you trust.
      """
    ],
    options: [.expire, .exclude, .webPort, .limit], examples: ["ferry share report.pdf Photos --expire 10m"],
    isService: \.isEndless
  ) { context in
    let expiry: Duration? = try context.invocation.value(of: .expire, as: .duration)
    try await context.withService { service in
      let resource = try await Resource.files(at: context.invocation.paths).scanned(
        with: FolderOptions(exclude: service.home.settings.outboxRules.exclude))
      for omission in resource.leftOut {
        service.report(.warning("left out \(omission.path): \(omission.reason)"))
      }
      let mayMove: Bool = !context.invocation.has(.webPort)
      let share = try await WebShare(resource, service: service, expiry: expiry, mayMove: mayMove) { links in
        context.show(changed: links, as: "share")
        context.print(shared: links)
      }
      let size: String =
        formattedSize(resource.totalBytes ?? 0) + context.leavingOut(resource.tree?.excluded.count ?? 0)
      context.console.say(
        "Sharing \(resource.name) (\(size)) until \(expiry == nil ? "an idle hour" : "it expires"), or Ctrl-C."
      )
      context.show(share.links)
      context.print(shared: share.links)
      try await service.serve([share])
    }
    return .done
  }
}

extension Option {
  fileprivate static let expire = Option(
    "expire", "TIME", "End after this long, as in 90s, 10m or 2h.")
  fileprivate static let webPort = Option(
    "web-port", "N", "The port of the browser page (default: 23780).", isSetting: true)

  static let pin = Option("pin", "PIN", "The PIN to give a LocalSend device that asks for one.")
  /// Not `--pin`, which on `ferry run` would seem to guard the inbox.
  static let peerPIN = Option("peer-pin", "PIN", pin.help)

  static let gateways: [Option] = [
    Option("web", nil, "Also exchange files with browsers, by a link and QR code.", isSetting: true),
    webPort,
    Option("localsend", nil, "Also receive from the LocalSend apps.", isSetting: true),
    Option("localsend-port", "N", "The port for LocalSend (default: 53317).", isSetting: true),
    Option("localsend-pin", "PIN", "Ask LocalSend senders for this PIN.", isSetting: true),
  ]
}

extension Invocation {
  /// A share has no end of its own to fall short of, so being stopped is how it finishes.
  fileprivate var isEndless: Bool { true }

  /// Other commands only look a visitor up, or refuse it.
  fileprivate var sendsToVisitors: Bool {
    command?.name == Command.send.name && !has(.queue)
  }
}

extension Context {
  func transports(for home: Home) throws -> [any Transport] {
    let pin: String? = try invocation.text(of: .pin) ?? invocation.text(of: .peerPIN)
    let question: VisitorTransport.Question = { try await confirm(visitor: $0) }
    return [
      LocalSendTransport(home.settings, pin: pin),
      VisitorTransport(home, question: invocation.sendsToVisitors ? question : nil),
    ]
  }

  private func confirm(visitor: Device) async throws {
    guard let dialog, dialog.isAttended else {
      throw FerryError(
        .refused,
        "nothing was sent: any browser can call itself \"\(visitor.name)\". If the page on your device shows "
          + "\(visitor.id), run `ferry send FILE --to \(visitor.id)`.")
    }
    let answer: Bool? = try await dialog.hold {
      let code: String = dialog.screen.theme.paint(visitor.id.description, .bold)
      dialog.screen.write("A browser that calls itself \"\(visitor.name)\" has the code \(code).\n")
      return try await dialog.choose(
        "Does your page show that code? [y/n] ", among: ["yes": true, "no": false])
    }
    guard answer == true else { throw FerryError(.refused, "nothing was sent: the code was not confirmed.") }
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
    let web = WebGateway(inbox, service: service) { show(changed: $0, as: "web") }
    if settings.web { show(try await web.open()) }
    return roles + [web]
  }

  /// `key` is the link's name in the `ready` event.
  fileprivate func show(changed links: [String], as key: String) {
    guard let link = links.first else { return }
    show(links)
    console.confirm("Serving \(key): \(link)", json: ["event": "link", key: link])
  }

  /// On a terminal the link is in a message already.
  fileprivate func print(shared links: [String]) {
    guard !console.isJSON, !StandardStream.output.isTerminal || console.verbosity == .quiet else { return }
    links.first.map(console.print)
  }

  /// All but the first link itself, which the caller prints.
  fileprivate func show(_ links: [String]) {
    if console.isErrorLogged {
      console.say("Links are kept out of the journal. `ferry status` shows them.")
    } else if console.verbosity != .quiet, !console.isJSON {
      do {
        let code: [String] = try QRCode(links.first ?? "").lines(
          inColour: console.screen.theme.hasColour, within: StandardStream.error.size?.columns)
        console.say(code.isEmpty ? "The terminal is too narrow for a QR code." : code.joined(separator: "\n"))
      } catch {
        console.report(.warning("there is no QR code: \(error)"))
      }
    }
    for link in links.dropFirst() { console.say("On another network of this machine: \(link)") }
    console.report(.warning(PageClient.caution))
  }
}
