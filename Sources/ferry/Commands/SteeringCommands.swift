import FerryHome
import FerryKit
import NearbyPlatform

/// The commands that answer offers and steer transfers.
extension Command {
  static let accept: Command = answerCommand(
    .accept, "Accept a waiting offer", done: "Accepted", options: [.list, .visit])
  static let decline: Command = answerCommand(
    .decline, "Decline a waiting offer, or a request to pair", done: "Declined")
  static let cancel: Command = queueCommand(
    .cancel, "Stop transfers and discard them on both sides", done: "Cancelled",
    detail: "Outbox items stay where they are, held. The other device is told when it is next in reach.")
  static let pause: Command = queueCommand(
    .pause, "Pause transfers, or a whole queue", done: "Paused",
    detail: "With --all or --to, what comes later waits too, until `ferry resume`.")
  static let resume: Command = queueCommand(
    .resume, "Resume what is paused, or retry held outbox items", done: "Resumed",
    detail: "With --all or --to, held items are tried again only if nothing was paused.")
  static let first: Command = queueCommand(
    .first, "Move outbox items to the front of their queue", done: "Moved",
    detail: "They go in the order given.")

  /// Returns the definition of `ferry accept` or `ferry decline`. `done` is the past-tense verb for its
  /// confirmation.
  private static func answerCommand(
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

  /// Returns the definition of `ferry cancel`, `pause`, `resume` or `first`. `done` is the past-tense verb
  /// for its confirmation.
  private static func queueCommand(_ action: SteeringAction, _ summary: String, done: String, detail: String)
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

  /// Applies `action` to the transfers that the command line selects, and prints the result.
  private static func steer(_ action: SteeringAction, done: String, in context: Context) async throws
    -> ExitStatus
  {
    let invocation: Invocation = context.invocation
    let console: Console = context.console
    let words: [String] = invocation.operands.map { String(validating: $0, as: UTF8.self) ?? printable($0) }
    let peer: String? = try invocation.text(of: .queueOf)
    let selectors: [String] = [
      words.isEmpty ? nil : "a TRANSFER", invocation.has(.all) ? "--all" : nil, peer.map { _ in "--to" },
    ]
    .compactMap { $0 }
    guard selectors.count <= 1 else {
      throw invocation.misuse("give \(selectors[0]) or \(selectors[1]), not both.")
    }
    let home: Home = try await context.home()
    let client = ControlClient(home)
    if action == .decline,
      try await context.declinePairing(named: words.first, all: invocation.has(.all), through: client)
    {
      return .done
    }
    if invocation.has(.list) {
      try await list(offer: words.first, of: client, on: console)
      return .done
    }
    if invocation.has(.visit) {
      guard !invocation.has(.all) else {
        throw invocation.misuse("--visit is for one visitor, so it cannot go with --all.")
      }
      let name: String = try await PageClient(home).acceptVisit(offer: words.first)
      console.confirm(
        "\(done) \(name), and the rest of that visit.",
        json: ["event": "steered", "action": action.rawValue, "name": name])
      return .done
    }
    var selections: [QueueSelection] = [invocation.has(.all) ? .all : .names(words)]
    // This is the `--to` argument for the `ferry resume` command that is suggested after a pause.
    var operand: String = ""
    if let peer, let group = home.store.devices.group(named: peer) {
      selections = try group.someMembers.map { .device($0.id) }
      operand = " --to \(group.name.asShellWord)"
    } else if let peer {
      let device: Device = try await client.device(named: peer)
      selections = [.device(device.id)]
      operand = " --to \(device.operand)"
    }
    // A name that matches nothing fails the command, but the other names are still steered.
    var failures: [FerryError] = []
    var names: [String] = []
    for selection in selections {
      let earlier = Set(names)
      names += try await client.steer(action, selection) { failures.append($0) }.filter {
        !earlier.contains($0)
      }
    }
    console.confirm(done, each: names, ending: action == .first ? " to the front" : "") {
      ["event": "steered", "action": action.rawValue, "name": $0]
    }
    if action == .pause, !selections[0].isByName {
      console.printMessage("What comes later waits too, until `ferry resume\(operand)`.")
    } else if names.isEmpty {
      console.printMessage(
        action == .resume
          ? "Nothing is paused here now." : "There is nothing to \(action.verb).")
    }
    console.report(failures.map { .failed(nil, reason: $0.message) })
    return failures.isEmpty ? .done : .failed
  }

  /// Prints the entries of the waiting offer `named`, or of every waiting offer if `named` is nil.
  private static func list(offer named: String?, of client: ControlClient, on console: Console) async throws {
    guard let named else {
      let offers: [TransferStatus] = try await client.status().transfers.filter { $0.phase == .offered }
      guard !offers.isEmpty else { throw FerryError(.failed, "no offer is waiting.") }
      for offer in offers {
        console.printMessage(offer.offerText + " " + offer.answerHint)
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
  fileprivate static let all = Option("all", nil, "Every transfer that it can apply to.")
  fileprivate static let queueOf = Option(
    "to", "PEER", "The whole queue of that device, or of each in a group.", completion: .peers,
    repetition: .isRefused)
  fileprivate static let visit = Option(
    "visit", nil, "Also accept what that browser sends until its page is closed.")
  fileprivate static let list = Option("list", nil, "Only print everything that the offer holds.")
}
