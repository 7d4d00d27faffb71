import FerryHome
import FerryKit
import NearbyPlatform

/// The commands that steer a running service.
extension Command {
  static let accept: Command = answering(
    .accept, "Accept a waiting offer", done: "Accepted", options: [.list])
  static let decline: Command = answering(.decline, "Decline a waiting offer", done: "Declined")
  static let cancel: Command = queueing(
    .cancel, "Stop transfers and discard them on both sides", done: "Cancelled",
    detail: "Outbox items stay where they are, held. An interrupted send is forgotten.")
  static let pause: Command = queueing(
    .pause, "Pause transfers, or a whole queue", done: "Paused",
    detail: "With --all or --to, what comes later waits too, until `ferry resume`.")
  static let resume: Command = queueing(
    .resume, "Resume what is paused, or retry held outbox items", done: "Resumed",
    detail: "With --all or --to, held items are tried again only if nothing was paused.")
  static let first: Command = queueing(
    .first, "Move outbox items to the front of their queue", done: "Moved",
    detail: "They go in the order given.")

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

  private static func answering(
    _ action: SteeringAction, _ summary: String, done: String, options: [Option] = []
  )
    -> Command
  {
    Command(
      name: action.rawValue,
      operands: Operands(usage: "[TRANSFER|--all]", count: 0...1, completion: .transfers),
      summary: summary,
      details: ["TRANSFER is an ID or a name from `ferry status`. Leave it out if there is only one."],
      options: [.all] + options
    ) { try await steer(action, done: done, in: $0) }
  }

  private static func queueing(_ action: SteeringAction, _ summary: String, done: String, detail: String)
    -> Command
  {
    Command(
      name: action.rawValue,
      operands: Operands(usage: "[TRANSFER...]", count: 0...Int.max, completion: .transfers),
      summary: summary,
      details: [
        "TRANSFER is an ID or a name from `ferry status`, or a shell pattern in quotes. "
          + "Leave it out if there is only one. " + detail
      ],
      options: action == .first ? [.queueOf] : [.all, .queueOf],
      examples: ["ferry \(action.rawValue) a.mov '*.jpg'", "ferry \(action.rawValue) --to bob"]
    ) { try await steer(action, done: done, in: $0) }
  }

  private static func steer(_ action: SteeringAction, done: String, in context: Context) async throws
    -> ExitStatus
  {
    let (invocation, console): (Invocation, Console) = (context.invocation, context.console)
    let words: [String] = invocation.operands.map { String(validating: $0, as: UTF8.self) ?? printable($0) }
    let peer: String? = try invocation.text(of: .queueOf)
    let ways: [String] = [
      words.isEmpty ? nil : "a TRANSFER", invocation.has(.all) ? "--all" : nil, peer.map { _ in "--to" },
    ]
    .compactMap { $0 }
    guard ways.count <= 1 else { throw invocation.misuse("give \(ways[0]) or \(ways[1]), not both.") }
    let home: Home = try await context.home()
    let client: ControlClient = ControlClient(home)
    if invocation.has(.list) {
      try await list(offer: words.first, of: client, on: console)
      return .done
    }
    var device: Device?
    if let peer { device = try await client.device(named: peer) }
    let selection: QueueSelection =
      device.map { .device($0.id) } ?? (invocation.has(.all) ? .all : .names(words))
    var misses: [FerryError] = []
    let names: [String] = try await client.steer(action, selection) { misses.append($0) }
    console.confirm(done, each: names, ending: action == .first ? " to the front" : "") {
      ["event": "steered", "action": action.rawValue, "name": $0]
    }
    if action == .pause, !selection.isByName {
      let operand: String = device.map { " --to \($0.isTrusted ? $0.name : $0.id.short)" } ?? ""
      console.say("What comes later waits too, until `ferry resume\(operand)`.")
    } else if names.isEmpty {
      console.say(
        action == .resume ? "Nothing is paused or held now." : "There is nothing to \(action.verb).")
    }
    console.report(misses.map { .failed(nil, reason: $0.message) })
    return misses.isEmpty ? .done : .failed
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
  fileprivate static let queueOf: Option = Option(
    "to", "PEER", "That device's whole queue.", completion: .peers, repetition: .isRefused)
  fileprivate static let list: Option = Option("list", nil, "Only print everything that the offer holds.")
}
