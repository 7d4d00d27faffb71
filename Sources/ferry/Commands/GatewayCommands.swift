import FerryGateways
import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

extension Command {
  static let page = Command(
    name: "page", operands: Operands(usage: "[on|off]", count: 0...1, completion: .words(["on", "off"])),
    summary: "Show the URL and QR code by which a phone sends and receives",
    details: [
      """
      It turns the page on in the running service. The URL stops working with `ferry page off`, when this machine \
      leaves the network, or after an idle hour. A browser that has the page open is a device that `ferry peers` lists. \
      The URL is plain HTTP, so use it on a network you trust.
      """
    ],
    examples: ["ferry page", "ferry send photo.jpg --to browser:1a2b3c4d", "ferry page off"]
  ) { context in
    let word: String = try context.invocation.operand?.lowercased() ?? "on"
    guard let isOn = ["on": true, "off": false][word] else {
      throw context.invocation.misuse("the page is either on or off.")
    }
    let client = PageClient(try await context.home())
    guard isOn else {
      try await client.close()
      context.console.confirm("The page is off, and its URL no longer works.", json: ["event": "page"])
      return .done
    }
    let urls: [String] = try await client.open()
    context.showQRCode(for: urls)
    if let url = urls.first { context.console.result(url, json: ["event": "page", "web": url]) }
    return .done
  }

  static let share = Command(
    name: "share", operands: Operands(usage: "PATH...", count: 1...Int.max, completion: .files),
    summary: "Offer files to a browser by URL and QR code",
    details: [
      """
      Anyone who has the URL can download the files, and a folder as a ZIP, until Ctrl-C, until this machine \
      leaves the network, or until --expire or else an idle hour. The URL is plain HTTP, so use it on a network you trust.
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
      // The share may use another port if the usual one is taken, unless the user asked for a specific port.
      let mayMove: Bool = !context.invocation.has(.webPort)
      let share = try await WebShare(resource, service: service, expiry: expiry, mayMove: mayMove) { urls in
        context.showChangedURLs(urls, as: "share")
        context.printSharedURL(from: urls)
      }
      let size: String =
        formattedSize(resource.totalBytes ?? 0) + context.leavingOut(resource.tree?.excluded.count ?? 0)
      context.console.printMessage(
        "Sharing \(resource.name) (\(size)) until \(expiry == nil ? "an idle hour" : "it expires"), or Ctrl-C."
      )
      context.showQRCode(for: share.urls)
      context.printSharedURL(from: share.urls)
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
  /// The name of `--pin` in `ferry run` and `ferry watch`, where a plain `--pin` would seem to protect the
  /// inbox.
  static let peerPIN = Option("peer-pin", "PIN", pin.help)

  /// The options that control receiving from browsers and LocalSend apps.
  static let gateways: [Option] = [
    Option("web", nil, "Also exchange files with browsers, by a URL and QR code.", isSetting: true),
    webPort,
    Option("localsend", nil, "Also receive from the LocalSend apps.", isSetting: true),
    Option("localsend-port", "N", "The port for LocalSend (default: 53317).", isSetting: true),
    Option("localsend-pin", "PIN", "Ask LocalSend senders for this PIN.", isSetting: true),
  ]
}

extension Invocation {
  /// Whether `ferry share` runs until it is stopped, which is always true. SIGTERM is therefore a normal end
  /// for it.
  fileprivate var isEndless: Bool { true }

}
