import FerryHome
import FerryKit
import NearbyPlatform
import NearbyResources

extension Command {
  static let send = Command(
    name: "send", operands: Operands(usage: "PATH...", count: 0...Int.max, completion: .files),
    summary: "Send files, folders, a stream or a text now",
    details: [
      """
      It reconnects until the transfer is done. If it is interrupted, the same command resumes it. \
      A PATH of - is standard input. Without --to, a terminal shows the devices nearby to choose from.
      """,
      """
      A folder that the receiver has already is merged, and both copies of a changed file are kept. --update and \
      --separate change that, and move only the bytes that differ. The receiver allows updates with \
      `ferry device NAME --allow-update`.
      """,
      """
      With --code it prints a code, and sends to whoever enters it on any network, with `ferry receive CODE` or \
      in any magic-wormhole client.
      """,
    ],
    options: [
      .recipients, .byCode, .newName, .text, .textFile, .gitignore, .update, .separate, .dryRun, .queue,
      .timeout, .pin, .direct,
    ] + Option.sending + Option.servers,
    examples: [
      "ferry send trip.mov --to bob", "tar c photos | ferry send - --as photos.tar --to bob",
      "ferry send --text 'Lunch at one?' --to bob --to carol", "ferry send trip.mov --to bob --queue",
      "ferry send project --gitignore --update --to bob", "ferry send --code trip.mov",
    ], isBriefAndDials: true
  ) { context in
    let payloads: [Payload] = try await context.invocation.payloads
    if context.invocation.has(.queue) {
      guard payloads.count == 1, case .paths = payloads[0] else {
        throw context.invocation.misuse("--queue takes files and folders; a stream or a text cannot wait.")
      }
    }
    if let flag = [Option.update, .separate].first(where: context.invocation.has),
      payloads.contains(where: { if case .stream = $0 { true } else { false } })
        || context.invocation.paths.isEmpty
    {
      throw context.invocation.misuse("--\(flag.name) takes files and folders, not a stream or a text.")
    }
    if context.invocation.has(.dryRun) {
      let settings: Settings = try context.configuration().settings
      try await context.list(payloads.map { $0.applying(settings) })
      return .done
    }
    if context.invocation.has(.byCode) {
      if let flag = [Option.recipients, .queue].first(where: context.invocation.has) {
        throw context.invocation.misuse("give --code or --\(flag.name), not both.")
      }
      guard payloads.count == 1 else {
        throw context.invocation.misuse(
          "a code carries files and folders, one stream or one text, not a mix.")
      }
      return try await context.sendByCode(payloads[0])
    }
    let named: [PeerQuery] = try context.invocation.texts(of: .recipients).map { try PeerQuery($0) }
    guard !named.isEmpty || context.dialog != nil else {
      throw FerryError(.usage, "say where to send it with --to PEER. `ferry peers` lists the devices.")
    }
    let status: ExitStatus = try await context.withService { service in
      try await context.prepareDirect(in: service)
      var peers: [PeerQuery] = named
      if peers.isEmpty, let dialog = context.dialog {
        for payload in payloads { try await payload.applying(service.home.settings).checkSource() }
        peers = [try await context.pickPeer("Send to: ", in: service, with: dialog)]
      }
      if context.invocation.has(.queue),
        case .paths(let paths, let name, let options)? = payloads.first?.applying(service.home.settings)
      {
        try await context.queue(paths, named: name, options: options, to: peers, in: service)
        return .done
      }
      // The files and a text are separate sends. If a later send fails, the whole has arrived in part.
      var overall: ExitStatus?
      for payload in payloads {
        defer {
          if Task.isCancelled, case .paths = payload {
            context.console.printMessage("The same command resumes it.")
          }
        }
        let status: ExitStatus = try await service.send(payload, to: peers)
        guard status == .done || status == .partial else { return overall == nil ? status : .partial }
        overall = overall == .partial ? .partial : status
      }
      return overall ?? .done
    }
    if status == .unreachable, case .paths? = payloads.first {
      context.console.printMessage(
        "with --queue, `ferry run` sends it whenever a paired device is back.", as: .failure)
    }
    return status
  }
}

extension Context {
  /// Adds `paths` to the stored queue for `send --queue`, and warns if no running service will send them.
  fileprivate func queue(
    _ paths: [LocalPath], named name: String?, options: FolderOptions, to peers: [PeerQuery],
    in service: Service
  ) async throws {
    let queued: (paths: [LocalPath], devices: [Device]) = try await service.queue(
      paths, named: name, options: options, to: peers)
    let names: [String] = queued.paths.map { name.map(printable) ?? $0.description }
    for device in queued.devices {
      console.confirm("Queued", each: names, ending: " for \(device.label)") {
        ["event": "queued", "name": $0] + device.peerJSON
      }
    }
    let pronoun: String = names.count == 1 ? "it" : "them"
    console.printMessage(
      "Nothing was copied, so leave \(pronoun) there until `ferry status` no longer lists \(pronoun).")
    guard try await !ControlClient(service.home).services().contains(where: { $0.outbox != nil }) else {
      return
    }
    service.report(
      .warning("nothing will send it until you start `ferry run`, or `systemctl --user enable --now ferry`."))
  }
}

extension Option {
  fileprivate static let recipients = Option(
    "to", "PEER", "The device to send to. Repeat it to send to several at once.", completion: .peers,
    repetition: .adds)
  fileprivate static let byCode = Option(
    "code", nil, "Print a code, and send to whoever enters it, on any network.")
  fileprivate static let newName = Option(
    "as", "NAME", "The name that one file, folder or stream gets on arrival.", repetition: .isRefused)
  static let queue = Option(
    "queue", nil, "Return at once, and let `ferry run` send it when the device is there. Nothing is copied.")
  fileprivate static let text = Option("text", "TEXT", "Send this text.", repetition: .isRefused)
  fileprivate static let textFile = Option(
    "text-from", "FILE", "Send the text in this file, or on standard input for -.", completion: .files,
    repetition: .isRefused)
  fileprivate static let gitignore = Option("gitignore", nil, "Leave out what git ignores.")
  fileprivate static let update = Option(
    "update", nil, "Make the receiver's folder this version. What that displaces moves to its Inbox/Replaced."
  )
  fileprivate static let separate = Option(
    "separate", nil, "Never merge: arrive whole, as NAME (1) if the name is taken.")
  fileprivate static let dryRun = Option(
    "dry-run", nil, "List what would go and what is excluded, and connect to nothing.")
}

extension Invocation {
  /// The files, stream and text that `ferry send` was asked to send, in sending order. Files come first, so
  /// that a missing file is noticed before a text about it has been sent.
  fileprivate var payloads: [Payload] {
    get async throws {
      let name: String? = try text(of: .newName)
      if name != nil, paths.count != 1 { throw misuse("--as names exactly one file, folder or stream.") }
      let message: [Payload] = try await message.map { [$0] } ?? []
      guard !paths.isEmpty else {
        guard !message.isEmpty else { throw misuse("name a file or folder to send, or - or --text TEXT.") }
        return message
      }
      guard paths.count == 1 || !paths.contains("-") else {
        throw misuse("standard input (-) cannot be sent together with other paths.")
      }
      return try Payload.sorting(paths, name: name, options: try folderOptions) + message
    }
  }

  /// The text given with `--text` or `--text-from`, or nil if there is none.
  private var message: Payload? {
    get async throws {
      guard let file = bytes(of: .textFile).map(LocalPath.init(bytes:)) else {
        return try text(of: .text).map(Payload.text)
      }
      guard !has(.text) else { throw misuse("give --text or --text-from, not both.") }
      guard file != "-" || !paths.contains("-") else {
        throw misuse("standard input (-) can be read only once.")
      }
      return try await Payload.text(from: file)
    }
  }

  private var folderOptions: FolderOptions {
    get throws {
      guard !has(.update) || !has(.separate) else { throw misuse("give --update or --separate, not both.") }
      let skipsGitIgnored: Bool = has(.gitignore)
      if has(.update) { return FolderOptions(skipsGitIgnored: skipsGitIgnored, arrangement: .update) }
      return FolderOptions(skipsGitIgnored: skipsGitIgnored, arrangement: has(.separate) ? .separate : .merge)
    }
  }
}
