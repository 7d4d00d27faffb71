import FerryHome
import FerryKit
import NearbyPlatform

/// The commands that show this device's ID, and that list, pair, trust, block and forget other devices.
extension Command {
  static let id = Command(name: "id", summary: "Print this device's ID", examples: ["ferry id"]) {
    context in
    let home: Home = try await context.home()
    let id: String = home.id.description
    context.console.result(id, json: ["event": "id", "id": id, "name": home.settings.name])
    return .done
  }

  static let peers = Command(
    name: "peers", summary: "List nearby and known devices", options: [.wait],
    examples: ["ferry peers --wait 5"]
  ) { context in
    let usual: Duration = await context.usualSearchTime
    let wait: Duration = try context.invocation.value(of: .wait, as: .seconds) ?? usual
    let sightings: [Sighting] = try await context.withService { await $0.survey.all(after: wait) }
    try Task.checkCancellation()
    if sightings.isEmpty {
      context.console.printMessage(
        "No devices found. Start `ferry run` on the other one, or try `ferry doctor`.")
    }
    context.console.results(sightings, under: ["NAME", "TRUST", "WHERE", "ID"]) { sighting in
      let device: Device = sighting.device
      let trust: String = device.standing == .stranger ? "unpaired" : device.standing.rawValue
      let place: String = sighting.isNearby ? sighting.place ?? "nearby" : "not seen"
      return ([device.name, trust, place, device.id.description], ["event": "peer"] + sighting.json)
    }
    return .done
  }

  static let pair = Command(
    name: "pair", operands: Operands(usage: "[PEER | --code [CODE]]", count: 0...Int.max, completion: .peers),
    summary: "Trust a device, and be trusted by it, after comparing a code",
    details: [
      """
      Run it on both devices and choose the other on one of them. Both then show six digits; answer yes only \
      if they are the same. Without a terminal, the answer is read from standard input.
      """,
      "On different networks, run it with --code on one device, and with --code and the printed CODE on the other.",
    ],
    options: [.pairsByCode, .direct, .timeout] + Option.servers,
    examples: ["ferry pair", "ferry pair bob", "ferry pair --code", "ferry pair --code 7-guitarist-revenge"]
  ) { attended in
    var context: Context = attended
    context.dialog = try attended.dialog ?? Dialog(screen: context.console.screen, script: Input.standard())
    if attended.invocation.has(.pairsByCode) {
      let (device, home): (Device, Home) = try await context.pairByCode()
      try await attended.offerWaitingItems(to: device, in: home)
      return .done
    }
    if let extra = attended.invocation.operands.dropFirst().first {
      throw attended.invocation.misuse("\"\(printable(extra))\" is one word too many for `ferry pair`.")
    }
    let peer: PeerQuery? = try attended.invocation.operand.map { try PeerQuery($0) }
    // Only another Ferry can compare a code, so the picker does not list LocalSend apps or browsers.
    try await context.withService(seesOtherApps: peer != nil) { service in
      try await attended.prepareDirect(in: service)
      var choose: (@Sendable () async throws -> PeerQuery)?
      if peer == nil, let dialog = attended.dialog {
        choose = { try await attended.pickPeer("Pair with: ", in: service, with: dialog) }
      }
      try await attended.offerWaitingItems(
        to: try await service.pair(with: peer, choosing: choose), in: service.home)
    }
    return .done
  }

  static let trust = Command(
    name: "trust", operands: Operands(usage: "ID --as NAME", count: 1...1),
    summary: "Trust the device with this ID",
    details: ["`ferry id` on the other device prints its ID. Trust goes one way: do the same there."],
    options: [.trustedName, .address, .replace],
    examples: ["ferry trust \"$BOB_ID\" --as bob --address 10.77.0.2"]
  ) { context in
    guard let name = try context.invocation.text(of: .trustedName) else {
      throw context.invocation.misuse("give the device a name with --as NAME.")
    }
    let address: String? = try context.invocation.text(of: .address)
    return try await context.editDevice("trusted") { knownDevices, id in
      try await knownDevices.trust(
        id, as: name, address: address, replacing: context.invocation.has(.replace))
    }
  }

  static let block = Command(
    name: "block", operands: .peer, summary: "Refuse everything from a device",
    details: ["`ferry forget` undoes it."], examples: ["ferry block bob"]
  ) { context in
    try await context.editDevice("blocked") { knownDevices, peer in try await knownDevices.block(peer) }
  }

  static let forget = Command(
    name: "forget", operands: .peer, summary: "Stop trusting or blocking a device",
    details: [
      """
      Its rules and its places in groups go too, and items for a group stop waiting for it. If the device was only \
      installed anew, pair with it again instead, which keeps all that.
      """
    ],
    examples: ["ferry forget bob"]
  ) { context in
    try await context.editDevice("forgotten") { knownDevices, peer in try await knownDevices.forget(peer) }
  }
}

extension Command.Operands {
  static let peer = Self(usage: "PEER", count: 1...1, completion: .peers)
}

extension Option {
  fileprivate static let wait = Option(
    "wait", "SECONDS", "How long to browse for devices (default: 2, or 5 with Bluetooth).")
  fileprivate static let pairsByCode = Option("code", nil, "Meet a device on another network by a code.")
  fileprivate static let trustedName = Option("as", "NAME", "What to call the device here.")
  fileprivate static let replace = Option(
    "replace", nil,
    "Forget the key that has this name. Its rules, groups and waiting items pass to the new one.")
  fileprivate static let address = Option(
    "address", "HOST[:PORT]", "Where to reach it when discovery cannot find it.")
}

extension Context {
  /// Calls `edit` with the command's operand, and prints that the device is now `outcome`, such as "blocked".
  /// `outcome` is also the name of the JSON event.
  fileprivate func editDevice(_ outcome: String, _ edit: (KnownDevices, String) async throws -> Device)
    async throws
    -> ExitStatus
  {
    let peer: String = try invocation.operand ?? ""
    let (device, home): (Device, Home) = try await withService {
      (try await edit($0.knownDevices, peer), $0.home)
    }
    console.confirm(
      "\(device.name) (\(device.id.short)) is now \(outcome).", json: ["event": outcome] + device.json)
    if device.isTrusted, outcome == "trusted" { try await offerWaitingItems(to: device, in: home) }
    return .done
  }

  /// Asks whether to send `device` the items that were in the outbox before it was trusted. They may have
  /// been meant for another device, so they are sent only if the user agrees.
  fileprivate func offerWaitingItems(to device: Device, in home: Home) async throws {
    let client = ControlClient(home)
    let backlog: [BacklogItem] = try await client.status(listingAll: true).backlog
    let waiting: [BacklogItem] = backlog.filter { $0.isUnconfirmed && $0.peer == device.label }
    guard !waiting.isEmpty else { return }
    let more: Int = waiting.count - DisplayLimits.namedItems
    let names: String =
      waiting.prefix(DisplayLimits.namedItems).map(\.name).joined(separator: ", ")
      + (more > 0 ? " and \(more) more" : "")
    let pronoun: String = waiting.count == 1 ? "it" : "them"
    let list: String = "The outbox holds \(counted(waiting.count, "item")) from before: \(names)."
    let answer: Bool? = try await dialog?.withKeyboard {
      try await dialog?.choose(
        "\(list) Send \(pronoun) to \(device.name)? [y/n] ", among: ["yes": true, "no": false])
    }
    if answer == true {
      try await client.steer(.resume, .names(waiting.map(\.id)))
    } else {
      console.report(
        .notice((dialog == nil ? list + " " : "") + "`ferry resume` sends \(pronoun) to \(device.name)."))
    }
  }
}
