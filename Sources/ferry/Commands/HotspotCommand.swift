import FerryGateways
import FerryHome
import FerryHotspot
import FerryKit
import NearbyBluetooth
import NearbyPlatform
import NearbyPlatformHTTP

extension Command {
  static let hotspot = Command(
    name: "hotspot",
    operands: Operands(usage: "[join NAME|allow]", count: 0...2, completion: .words(["join", "allow"])),
    summary: "Make or join a temporary Wi-Fi network",
    details: [
      """
      It prints the network's name, passphrase and QR code. `join` asks for the passphrase, or reads it from \
      standard input. The Wi-Fi leaves its own network, and returns after Ctrl-C or ten idle minutes.
      """,
      """
      Paired devices make a hotspot by themselves when a transfer needs one. `allow` lets the Wi-Fi leave its \
      network for that during the next ten minutes.
      """,
    ],
    options: [.page],
    examples: ["ferry hotspot --page", "ferry hotspot join ferry-3fa91c", "ferry hotspot allow"],
    isService: { _ in true },
    run: { context in
      let words: [String] = context.invocation.operands.map { String(decoding: $0, as: UTF8.self) }
      switch (words.first?.lowercased(), words.count, context.invocation.has(.page)) {
      case (nil, _, false): try await context.hostHotspot()
      case (nil, _, true): try await context.hostHotspotForPhones()
      case ("join", 2, false): try await context.joinHotspot(named: words[1])
      case ("allow", 1, false): try await context.allowHotspots()
      default:
        throw context.invocation.misuse(
          "write `hotspot`, `hotspot --page`, `hotspot join NAME` or `hotspot allow`.")
      }
      return .done
    })
}

extension Option {
  fileprivate static let page = Option("page", nil, "Let a phone join, and show the page's QR code too.")

  static let direct = Option(
    "direct", nil, "Require Bluetooth, and let the Wi-Fi leave its network for a hotspot without asking.")
}

extension Context {
  /// How long `ferry peers` searches by default. Bluetooth takes longer to find a device than a network does.
  var usualSearchTime: Duration {
    get async { await BluetoothAdapter.problem == nil ? .seconds(5) : .seconds(2) }
  }

  /// Applies `--direct`, if it was given. Throws with the cause if Bluetooth cannot be used.
  func prepareDirect(in service: Service) async throws {
    guard invocation.has(.direct) else { return }
    guard service.home.settings.interfaces.isEmpty else {
      throw invocation.misuse("--direct needs Bluetooth, which the setting `interface` rules out.")
    }
    do {
      _ = try await BluetoothAdapter.find()
    } catch let problem as BluetoothProblem {
      throw FerryError(.unreachable, "--direct needs Bluetooth, but \(problem)")
    }
    service.wifiConsent.giveInAdvance()
  }

  fileprivate func allowHotspots() async throws {
    try await WiFiConsent.allow(in: home())
    console.confirm(
      "For ten minutes, the Wi-Fi may leave its network for a trusted device.",
      json: ["event": "hotspot-allowed"])
  }

  fileprivate func hostHotspot() async throws {
    let key: HotspotKey = try newKey()
    let hasStarted = Locked(false)
    try await withWiFi(under: try await home().settings, toHost: true) { loan in
      let bands: [Hotspot.Band] = loan.card.hasFiveGHz ? [.fiveGHz, .twoGHz] : [.twoGHz]
      for band in bands {
        do {
          return try await Hotspot(key, as: .host(band), using: loan).run {
            hasStarted.withLock { $0 = true }
            show(key)
            console.printMessage("On the other device, run `ferry hotspot join \(key.name)`.")
            try await waitUntilIdle(loan.card)
          }
        } catch WiFiProblem.failed where band != bands.last && !hasStarted.withLock({ $0 }) {
          // Many cards may not host on 5 GHz, and only trying shows it.
          continue
        }
      }
    }
  }

  fileprivate func joinHotspot(named name: String) async throws {
    try HotspotKey.check(name: name)
    try await withWiFi(under: try await home().settings, toHost: false) {
      try HotspotKey(name: name, typed: try await readPassphrase())
    } then: { loan, key in
      try await Hotspot(key, as: .guest, using: loan).run {
        console.confirm(
          "Joined \(printable(key.name)), until Ctrl-C or ten idle minutes.",
          json: ["event": "hotspot-joined", "name": key.name])
        try await waitUntilIdle(loan.card)
      }
    }
  }

  /// Hosts a hotspot and shows the page's URL on it. If no command is receiving, this one does.
  fileprivate func hostHotspotForPhones() async throws {
    let key: HotspotKey = try newKey()
    try await withService { service in
      try await withWiFi(under: service.home.settings, toHost: true) { loan in
        try await Hotspot(key, as: .hostForPhones, using: loan).run {
          show(key)
          console.report(.warning("a phone on the hotspot can also use this machine's other connections."))
          try await race(
            { try await servePage(on: loan.card, in: service) }, { try await waitUntilIdle(loan.card) })
        }
      }
    }
  }

  private func servePage(on card: WiFiCard, in service: Service) async throws {
    let hosts: [String] = card.addresses.filter { !$0.isIPv6 }.map { "//\($0.host):" }
    func show(_ urls: [String]) -> Bool {
      guard let url = urls.first(where: { url in hosts.contains { url.contains($0) } }) else { return false }
      console.printMessage("Once the phone has joined, it opens the page by this code:")
      showQRCode(for: [url])
      console.result(url, json: ["event": "page", "web": url])
      return true
    }
    let missing = FerryError(.failed, "the page is not served on the hotspot. Check the setting `interface`.")
    guard try await ControlClient(service.home).services().contains(where: { $0.inbox != nil }) else {
      let inbox = try await InboxService(service, mode: .continuous)
      let page = WebGateway(inbox, service: service) { showChangedURLs($0, as: "web") }
      guard show(try await page.open()) else { throw missing }
      return try await service.serve([inbox, page])
    }
    // The running service learns of the new network by itself, a moment after this command.
    let deadline: ContinuousClock.Instant = .now + .seconds(15)
    while !show(try await PageClient(service.home).open()) {
      guard .now < deadline else { throw missing }
      try await Task.sleep(for: .milliseconds(250))
    }
    try await untilCancelled()
  }

  // MARK: Shared steps

  private func withWiFi(under settings: Settings, toHost: Bool, _ body: (WiFiLoan) async throws -> Void)
    async throws
  {
    try await withWiFi(under: settings, toHost: toHost, after: {}, then: { loan, _ in try await body(loan) })
  }

  /// Borrows the Wi-Fi card, runs `prepare`, which must not touch it, and then `body`, and puts the card back.
  private func withWiFi<Prepared>(
    under settings: Settings, toHost: Bool, after prepare: () async throws -> Prepared,
    then body: (WiFiLoan, Prepared) async throws -> Void
  ) async throws {
    let loan = try await WiFiLoan(under: settings)
    if toHost, let problem = loan.card.hostingProblem { throw problem }
    let prepared: Prepared = try await prepare()
    if let network = loan.card.network {
      console.printMessage("The Wi-Fi leaves \"\(network.name)\" until this ends.")
    }
    do {
      try await body(loan, prepared)
    } catch {
      await loan.end(rejoining: true)
      throw error
    }
    await loan.end(rejoining: true)
  }

  private func newKey() throws -> HotspotKey {
    guard !console.isErrorLogged else {
      throw FerryError(
        .usage, "the passphrase would be written to the journal. Run `ferry hotspot` in a terminal.")
    }
    return .random()
  }

  private func show(_ key: HotspotKey) {
    if console.verbosity != .quiet, !console.isJSON, StandardStream.error.isTerminal,
      let code = try? QRCode(key.qrText)
    {
      let lines: [String] = code.lines(
        inColour: console.screen.theme.hasColour, within: StandardStream.error.size?.columns)
      console.printMessage(lines.joined(separator: "\n"))
    }
    console.result(
      "Network:    \(key.name)\nPassphrase: \(key.passphrase)",
      json: ["event": "hotspot", "name": key.name, "passphrase": key.passphrase, "qr": key.qrText])
  }

  private func readPassphrase() async throws -> String {
    let input: Input = try .standard()
    let asking: Dialog = (input.isTerminal ? dialog : nil) ?? Dialog(screen: console.screen, script: input)
    return try await asking.withKeyboard { try await asking.readLine(after: "Passphrase: ") } ?? ""
  }

  private func waitUntilIdle(_ card: WiFiCard) async throws {
    try await card.waitUntilIdle(for: HotspotLimits.manualIdleTime)
    console.printMessage("The hotspot has been idle for ten minutes, so it ends.")
  }
}
