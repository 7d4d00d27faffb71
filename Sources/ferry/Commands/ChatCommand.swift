import FerryChat
import FerryHome
import FerryKit
import NearbyPlatform

extension Command {
  static let chat = Command(
    name: "chat", summary: "Talk with a group of devices",
    details: [
      """
      Each line of standard input goes to everyone, and their messages go to standard output. Without --to, it \
      waits to be invited. The end of input, or Ctrl-D, leaves the chat.
      """,
      "These lines are not sent: /who lists the members, /accept, /decline and /block answer an invitation, /quit leaves.",
    ],
    options: [.guests, .accept, .chatPort, .timeout], examples: ["ferry chat --to bob --to carol"],
    isService: { _ in true },
    run: { context in
      let guests: [String] = try context.invocation.texts(of: .guests)
      let port: UInt16? = try context.invocation.value(of: .chatPort, as: .port)
      let home: Home = try await context.home()
      return try await Chat.run(
        home, port: port, isOnTerminal: { context.dialog?.isAttended == true },
        report: { context.console.report($0) }
      ) { chat in
        let invitees: [String] = try guests.flatMap { guest in
          try home.store.devices.group(named: guest)?.someMembers.map(\.name) ?? [guest]
        }
        let status: ExitStatus = try await chat.invite(
          invitees,
          prompter: context.dialog.map(TerminalPrompter.init))
        guard status == .done || status == .partial else { return status }
        try await ChatInput(chat: chat, name: printable(home.settings.name), context: context).run()
        return status
      }
    })
}

extension Option {
  fileprivate static let guests = Option(
    "to", "PEER", "A device to invite. Repeatable.", completion: .peers, repetition: .adds)
  fileprivate static let chatPort = Option(
    "port", "N", "The port to listen on (default: \(ChatProtocol.defaultPort), or any if that is taken).")
}

extension Console {
  /// Prints a chat event. Members' messages go to standard output, and other events to standard error.
  fileprivate func report(_ event: ChatEvent) {
    if case .other(let event) = event {
      report(event)
      return
    }
    guard !isJSON else {
      print(event.jsonLines.map(\.line).joined(separator: "\n"))
      return
    }
    switch event {
    case .ready(let name, let port): printMessage("Open to chat as \"\(name)\" on port \(port).")
    case .invited(let device): ask("\(device.label) invites you. Answer /accept, /decline or /block.")
    case .code(let code, let device):
      ask("\(device.label) checks who you are. It should show the code \(code).")
    case .joined(let device): printMessage("\(device.label) joined.", as: .success)
    case .message(let bytes, let device): print("\(device.label): \(printable(bytes))")
    case .left(let device): printMessage("\(device.label) left.")
    case .other: break
    }
  }

  /// Prints a line that needs the user's attention. Another device is waiting, so the line is shown even with
  /// `--quiet`.
  private func ask(_ text: String) { screen.write(screen.theme.paint(text, .bold) + "\n") }
}
