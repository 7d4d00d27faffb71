import FerryHome
import FerryKit
import FerryWormhole

/// The forms of `send`, `receive` and `pair` that use a code.
extension Context {
  /// The operands as one code, since its words may be typed with spaces. It is nil without operands.
  var enteredCode: WormholeCode? {
    get throws(FerryError) {
      guard !invocation.operands.isEmpty else { return nil }
      let words: [String] = invocation.operands.map { String(decoding: $0, as: UTF8.self) }
      return try WormholeCode(typed: words.joined(separator: " "))
    }
  }

  func sendByCode(_ payload: Payload) async throws -> ExitStatus {
    let clients = ClientTransport()
    return try await withService(transports: [clients], observe: printCode) { service, wormholes in
      try await CodeCommands(in: service, through: wormholes).send(payload, toOthersThrough: clients)
    }
  }

  func receive(_ code: WormholeCode, mode: InboxService.Mode, observe: @escaping @Sendable (Event) -> Void)
    async throws
  {
    try await withService(transports: [], observe: observe) { service, wormholes in
      try await CodeCommands(in: service, through: wormholes).receive(code, mode: mode)
    }
  }

  /// Pairs by a code, and then offers the rule `--anywhere`. Returns the paired device and this device's home.
  func pairByCode() async throws -> (Device, Home) {
    let code: WormholeCode? = try enteredCode
    let (device, home): (Device, Home) = try await withService(transports: [], observe: printCode) {
      (try await CodeCommands(in: $0, through: $1).pair(entering: code), $0.home)
    }
    guard !device.rules.isAnywhere else { return (device, home) }
    let answer: Bool? = try await dialog?.withKeyboard {
      try await dialog?.choose(
        "Reach \(device.name) anywhere, by staying connected to the mailbox server? [y/n] ",
        among: ["yes": true, "no": false])
    }
    if answer == true {
      try await home.changeDevices { try await $0.changeRules(of: [device.id]) { $0.isAnywhere = true } }
    } else {
      console.report(.notice("`ferry device \(device.operand) --anywhere` reaches it on other networks."))
    }
    return (device, home)
  }

  /// Prints a new code on standard output, so that a script can pass it on, and says what to do with it.
  @Sendable private func printCode(_ event: Event) {
    guard case .code(let code) = event, !console.isJSON else { return }
    console.print(code)
    console.printMessage(
      invocation.command?.name == Command.pair.name
        ? "On the other device, run `ferry pair --code \(code)`."
        : "On the other device, run `ferry receive \(code)`, or enter the code in any wormhole client.")
  }
}

extension Option {
  /// The options of every command that may use the magic-wormhole servers.
  static let servers: [Option] = [
    Option(
      "mailbox-server", "URL", "The server that a code and --anywhere use, as in ws://HOST:4000/v1.",
      isSetting: true),
    Option(
      "transit-server", "HOST:PORT", "The relay that they use when there is no direct way.", isSetting: true),
  ]
}
