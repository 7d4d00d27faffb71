import FerryHome
import FerryKit
import NearbyPlatform

/// The commands that set the rules and the groups of trusted devices.
extension Command {
  static let device = Command(
    name: "device", operands: .peer, summary: "Show or set the rules for a trusted device",
    details: [
      """
      Without options it shows the rules. --no-ask, --no-anywhere and the like clear one. \
      For a group, or "all", it shows or sets the rules of each present member. A running service sees a change at once.
      """
    ],
    options: [.ownInbox, .ask, .maxSize, .allowUpdate, .anywhere],
    examples: [
      "ferry device bob", "ferry device phone --inbox ~/Pictures --max-size 2GB", "ferry device bob --no-ask",
    ]
  ) { context in
    // For each rule, an outer nil means "leave it unchanged", and an inner nil means "clear it".
    let inbox: LocalPath?? = try context.rule(.ownInbox, as: .path)
    let maxSize: Int64?? = try context.rule(.maxSize, as: .size).map { $0 ?? nil }
    let asks: Bool? = try context.rule(.ask, as: .flag).map { $0 == true }
    let allowsUpdate: Bool? = try context.rule(.allowUpdate, as: .flag).map { $0 == true }
    let isAnywhere: Bool? = try context.rule(.anywhere, as: .flag).map { $0 == true }
    let home: Home = try await context.home()
    var devices: [Device] = try home.store.trusted(named: [try context.invocation.operand ?? ""])
    if isAnywhere == true { try context.checkAnywhere(for: devices, in: home) }
    if inbox != nil || maxSize != nil || asks != nil || allowsUpdate != nil || isAnywhere != nil {
      if let path = inbox ?? nil { try await home.prepareInbox(at: path) }
      devices = try await home.changeDevices { [devices] store in
        try await store.changeRules(of: devices.map(\.id)) { rules in
          rules.inbox = inbox ?? rules.inbox
          rules.maxSize = maxSize ?? rules.maxSize
          rules.asks = asks ?? rules.asks
          rules.allowsUpdate = allowsUpdate ?? rules.allowsUpdate
          rules.isAnywhere = isAnywhere ?? rules.isAnywhere
        }
      }
    }
    context.console.results(
      devices, under: ["NAME", "INBOX", "ASK", "MAX-SIZE", "ALLOW-UPDATE", "GROUPS", "ANYWHERE"]
    ) {
      device in
      let rules: DeviceRules = device.rules
      let row: [String] = [
        device.name, rules.inbox?.description ?? "usual", rules.asks ? "yes" : "no",
        rules.maxSize.map(formattedSize) ?? "none", rules.allowsUpdate ? "yes" : "no",
        device.groups.isEmpty ? "none" : device.groups.joined(separator: ", "),
        rules.isAnywhere ? "yes" : "no",
      ]
      return (row, ["event": "device"] + device.json + rules.json + ["groups": device.groups])
    }
    return .done
  }

  static let group = Command(
    name: "group", operands: Operands(usage: "[NAME [PEER...]]", count: 0...Int.max, completion: .peers),
    summary: "List, show or set groups of trusted devices",
    details: [
      """
      With PEERs it makes them the group's only members. A group among them stands for its members, so naming the \
      group itself adds to it. A group, or "all" for every trusted device, is a PEER for --to and a folder \
      Outbox/@NAME/. An item that is already waiting keeps the devices that it had.
      """
    ],
    options: [.removeGroup],
    examples: ["ferry group class ann ben cy", "ferry group class class dee", "ferry group class --remove"]
  ) { context in
    let words: [String] = context.invocation.operands.map { trimmed(printable($0)) }
    guard !context.invocation.has(.removeGroup) || words.count == 1 else {
      throw context.invocation.misuse(
        "--remove takes the group's NAME alone. To remove a member, name the others.")
    }
    let home: Home = try await context.home()
    guard let name = words.first else {
      if home.store.devices.groups.isEmpty {
        context.console.printMessage("There are no groups. `ferry group NAME PEER...` makes one.")
      }
      context.console.show(home.store.devices.groups)
      return .done
    }
    if context.invocation.has(.removeGroup) {
      let group: DeviceGroup = try home.store.group(named: name)
      try await home.changeDevices { try await $0.setGroup(group.name, to: []) }
      context.console.confirm(
        "The group \(group.name) is removed. Its devices stay trusted.",
        json: ["event": "group-removed"] + group.json)
      return .done
    }
    if words.count > 1 {
      let members: [Device] = try home.store.trusted(named: words.dropFirst())
      let spelling: String = home.store.devices.group(named: name)?.name ?? name
      try await home.changeDevices { try await $0.setGroup(spelling, to: members.map(\.id)) }
      do {
        context.console.printMessage(
          "Files dropped in \(try await home.makeFolders(for: spelling)) go to these:")
      } catch {
        context.console.report(.warning("\(spelling) has no folder in the outbox yet: \(error)"))
      }
    }
    context.console.show([try home.store.group(named: name)])
    return .done
  }
}

extension Option {
  fileprivate static let ownInbox = Option(
    "inbox", "DIR", "Where its transfers arrive, instead of the inbox.", completion: .folders, isRule: true)
  fileprivate static let ask = Option(
    "ask", nil, "Make its offers wait for an answer, although it is trusted.", isRule: true)
  fileprivate static let maxSize = Option(
    "max-size", "SIZE", "Decline a transfer of more than this, as in 500MB or 2GB, and any stream.",
    isRule: true)
  fileprivate static let allowUpdate = Option(
    "allow-update", nil, "Let it replace a folder here with a new version.", isRule: true)
  fileprivate static let anywhere = Option(
    "anywhere", nil, "Reach it through the mailbox server when it is not nearby. Set this on both devices.",
    isRule: true)
  fileprivate static let removeGroup = Option("remove", nil, "Delete the group.")
}

extension Context {
  /// Throws unless all `devices` are Ferries, and warns of each that `--anywhere` cannot reach yet.
  fileprivate func checkAnywhere(for devices: [Device], in home: Home) throws(FerryError) {
    if let other = devices.first(where: { !$0.id.abilities.pairs }) {
      throw FerryError(.usage, "\(other.name) is not a Ferry, so it can be reached only nearby.")
    }
    for device in devices where home.visibility.secret(with: device.id) == nil {
      console.report(
        .warning(
          "--anywhere takes effect once \(device.name) has connected nearby, or after `ferry pair --code`."))
    }
  }

  /// Returns the new value of the device rule `option`. The result is nil if the option was not given, and
  /// `.some(nil)` if `--no-NAME` clears the rule.
  fileprivate func rule<Value>(_ option: Option, as format: ValueFormat<Value>) throws(FerryError) -> Value??
  {
    guard invocation.has(option) else { return .none }
    let value: Value? = try invocation.value(of: option, as: format)
    if let value, let written = invocation.bytes(of: option),
      let warning = format.warning(about: .text(written), readAs: value)
    {
      console.report(.warning("--\(option.name): \(warning)"))
    }
    return .some(value)
  }
}

extension Console {
  fileprivate func show(_ groups: [DeviceGroup]) {
    results(groups, under: ["GROUP", "DEVICES"]) { group in
      ([group.name, group.members.map(\.name).joined(separator: ", ")], ["event": "group"] + group.json)
    }
  }
}
