import FerryGateways
import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

extension Context {
  /// Returns the transports for the devices that do not run Ferry: LocalSend apps and browsers.
  func transports(for home: Home) throws -> [any Transport] {
    let pin: String? = try invocation.text(of: .pin) ?? invocation.text(of: .peerPIN)
    // Only an immediate `ferry send` can send to a visitor. Other commands just list or refuse visitors.
    let sendsToVisitors: Bool = invocation.command?.name == Command.send.name && !invocation.has(.queue)
    let question: VisitorTransport.Question = { try await confirm(visitor: $0) }
    return [
      LocalSendTransport(home.settings, pin: pin),
      VisitorTransport(home, question: sendsToVisitors ? question : nil),
    ]
  }

  /// Asks the user whether their browser shows `visitor`'s code, and throws unless they say yes. Any browser
  /// can claim any name, so only the code identifies it.
  private func confirm(visitor: Device) async throws {
    guard let dialog, dialog.isAttended else {
      throw FerryError(
        .refused,
        "nothing was sent: any browser can call itself \"\(visitor.name)\". If the page on your device shows "
          + "\(visitor.id), run `ferry send FILE --to \(visitor.id)`.")
    }
    let answer: Bool? = try await dialog.withKeyboard {
      let code: String = dialog.screen.theme.paint(visitor.id.description, .bold)
      dialog.screen.write("A browser that calls itself \"\(visitor.name)\" has the code \(code).\n")
      return try await dialog.choose(
        "Does your page show that code? [y/n] ", among: ["yes": true, "no": false])
    }
    guard answer == true else { throw FerryError(.refused, "nothing was sent: the code was not confirmed.") }
  }

  /// Returns the service roles for LocalSend and the page. Those that the settings turn on are already
  /// listening. The page's role is included even when it is off, so that `ferry page` can turn it on.
  func gateways(into inbox: InboxService, of service: Service) async throws -> [any ServiceRole] {
    let settings: Settings = service.home.settings
    guard inbox.mode != .standardOutput else {
      let hasWebFlag: Bool = invocation.settingFlags["web"] != nil && settings.web
      let hasLocalSendFlag: Bool = invocation.settingFlags["localsend"] != nil && settings.localsend
      if hasWebFlag || hasLocalSendFlag {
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
    let web = WebGateway(inbox, service: service) { showChangedURLs($0, as: "web") }
    if settings.web { showQRCode(for: try await web.open()) }
    return roles + [web]
  }

  /// Prints a gateway's new URLs after they have changed. `key` names the gateway, as in the `ready` event.
  func showChangedURLs(_ urls: [String], as key: String) {
    guard let url = urls.first else { return }
    showQRCode(for: urls)
    console.confirm("Serving \(key): \(url)", json: ["event": "link", key: url])
  }

  /// Prints the first of a share's URLs on standard output, for scripts. It prints nothing with `--json`, or
  /// on a terminal where a message already shows the URL.
  func printSharedURL(from urls: [String]) {
    guard !console.isJSON, !StandardStream.output.isTerminal || console.verbosity == .quiet else { return }
    if let url = urls.first { console.print(url) }
  }

  /// Prints a QR code for the first of `urls`, the other URLs, and a warning about plain HTTP. The caller
  /// prints the first URL itself.
  func showQRCode(for urls: [String]) {
    if console.isErrorLogged {
      console.printMessage("URLs are kept out of the journal. `ferry status` shows them.")
    } else if urls.first?.hasPrefix("http://127.") == true {
      console.printMessage(
        "There is no QR code, because this machine is on no network that a phone could use.")
    } else if console.verbosity != .quiet, !console.isJSON {
      do {
        let code: [String] = try QRCode(urls.first ?? "").lines(
          inColour: console.screen.theme.hasColour, within: StandardStream.error.size?.columns)
        console.printMessage(
          code.isEmpty ? "The terminal is too narrow for a QR code." : code.joined(separator: "\n"))
      } catch {
        console.report(.warning("there is no QR code: \(error)"))
      }
    }
    for url in urls.dropFirst() { console.printMessage("On another network of this machine: \(url)") }
    console.report(.warning(PageClient.caution))
  }
}
