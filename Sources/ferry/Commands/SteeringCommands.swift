import FerryHome
import FerryKit

/// The commands that steer a running service.
extension Command {
  static let accept: Command = steering(.accept, "Accept a waiting offer", done: "Accepted", options: [.list])
  static let decline: Command = steering(.decline, "Decline a waiting offer", done: "Declined")
  static let cancel: Command = steering(
    .cancel, "Stop a transfer and discard it on both sides", done: "Cancelled")
  static let pause: Command = steering(.pause, "Pause a transfer", done: "Paused")
  static let resume: Command = steering(
    .resume, "Resume a paused transfer, or retry a held outbox item", done: "Resumed")

  static let visibility: Command = Command(
    name: "visibility", operands: Operands(usage: "on|off", count: 1...1, completion: .words(["on", "off"])),
    summary: "Start or stop advertising this device",
    details: ["It lasts until the service stops. A hidden device can still be reached by its address."],
    examples: ["ferry visibility off"]
  ) { context in
    guard let isVisible = ["on": true, "off": false][try context.invocation.operand?.lowercased()] else {
      throw context.invocation.misuse("visibility is either on or off.")
    }
    try await ControlClient(context.home()).setVisible(isVisible)
    context.console.report(.visibility(isVisible: isVisible))
    return .done
  }

  private static func steering(_ action: Steering, _ summary: String, done: String, options: [Option] = [])
    -> Command
  {
    Command(
      name: action.rawValue,
      operands: Operands(usage: "[TRANSFER|--all]", count: 0...1, completion: .transfers),
      summary: summary,
      details: ["TRANSFER is an ID or a name from `ferry status`. Leave it out if there is only one."],
      options: [.all] + options
    ) { context in
      let named: String? = try context.invocation.operand
      let takesAll: Bool = context.invocation.has(.all)
      guard named == nil || !takesAll else {
        throw context.invocation.misuse("give a TRANSFER or --all, not both.")
      }
      let client: ControlClient = ControlClient(try await context.home())
      if context.invocation.has(.list) {
        try await list(offer: named, of: client, on: context.console)
        return .done
      }
      let names: [String] = try await client.steer(
        action, named.map(Selection.one) ?? (takesAll ? .all : .only))
      if names.isEmpty { context.console.say("There is nothing to \(action.rawValue).") }
      for name in names {
        context.console.confirm(
          "\(done) \(name).", json: ["event": "steered", "action": action.rawValue, "name": name])
      }
      return .done
    }
  }

  private static func list(offer named: String?, of client: ControlClient, on console: Console) async throws {
    guard let named else {
      let offers: [TransferStatus] = try await client.status().transfers.filter { $0.phase == .offered }
      guard !offers.isEmpty else { throw FerryError(.failed, "no offer is waiting.") }
      for offer in offers {
        console.say(offer.offerText + " " + offer.answerHint)
        try await list(offer: offer.id, of: client, on: console)
      }
      return
    }
    try await client.entries(of: named) { page in
      for entry in page {
        console.result(entry.line, json: ["event": "entry", "transfer": named] + entry.json)
      }
    }
  }
}

extension Option {
  fileprivate static let all: Option = Option("all", nil, "Every transfer that it can apply to.")
  fileprivate static let list: Option = Option("list", nil, "Only print everything that the offer holds.")
}
