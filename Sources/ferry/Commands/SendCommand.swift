import FerryHome
import FerryKit
import NearbyPlatform

extension Command {
  static let send: Command = Command(
    name: "send", operands: Operands(usage: "PATH...", count: 0...Int.max, completion: .files),
    summary: "Send files, folders, a stream or a text now",
    details: [
      """
      It reconnects until the transfer is done. If it is interrupted, the same command resumes it. \
      A PATH of - is standard input. Without --to, a terminal shows the devices nearby to choose from.
      """
    ],
    options: [.recipients, .newName, .text, .queue, .timeout, .pin] + Option.sending,
    examples: [
      "ferry send trip.mov --to bob", "tar c photos | ferry send - --as photos.tar --to bob",
      "ferry send --text 'Lunch at one?' --to bob --to carol", "ferry send trip.mov --to bob --queue",
    ], isBriefAndDials: true
  ) { context in
    let payloads: [Payload] = try context.invocation.payloads
    if context.invocation.has(.queue) {
      guard payloads.count == 1, case .paths = payloads[0] else {
        throw context.invocation.misuse("--queue takes files and folders; a stream or a text cannot wait.")
      }
    }
    let named: [PeerQuery] = try context.invocation.texts(of: .recipients).map { try PeerQuery($0) }
    guard !named.isEmpty || context.dialog != nil else {
      throw FerryError(.usage, "say where to send it with --to PEER. `ferry peers` lists the devices.")
    }
    let status: ExitStatus = try await context.withService { service in
      var peers: [PeerQuery] = named
      if peers.isEmpty, let dialog = context.dialog {
        for payload in payloads { try await payload.checkSource() }
        peers = [try await context.pickPeer("Send to: ", in: service, with: dialog)]
      }
      if context.invocation.has(.queue), case .paths(let paths, let name)? = payloads.first {
        try await context.queue(paths, named: name, to: peers, in: service)
        return .done
      }
      var overall: ExitStatus?
      for payload in payloads {
        defer {
          if Task.isCancelled, case .paths = payload { context.console.say("The same command resumes it.") }
        }
        let status: ExitStatus = try await service.send(payload, to: peers)
        guard status == .done || status == .partial else { return overall == nil ? status : .partial }
        overall = overall == .partial ? .partial : status
      }
      return overall ?? .done
    }
    if status == .unreachable, case .paths? = payloads.first {
      context.console.say(
        "with --queue, `ferry run` sends it whenever a paired device is back.", as: .failure)
    }
    return status
  }
}

extension Context {
  fileprivate func queue(
    _ paths: [LocalPath], named name: String?, to peers: [PeerQuery], in service: Service
  ) async throws {
    let names: [String] = paths.map { name.map(printable) ?? $0.description }
    for device in try await service.queue(paths, named: name, to: peers) {
      console.confirm("Queued", each: names, ending: " for \(device.label)") {
        ["event": "queued", "name": $0] + device.peerJSON
      }
    }
    switch try await ControlClient(service.home).watcherTakesQueuedSends() {
    case true?: break
    case false?:
      service.report(.warning("the running Ferry is too old to send what is queued. Restart the service."))
    case nil:
      service.report(
        .warning(
          "nothing will send it until you start `ferry run`, or `systemctl --user enable --now ferry`."))
    }
  }
}

extension Option {
  fileprivate static let recipients: Option = Option(
    "to", "PEER", "The device to send to. Repeat it to send to several at once.", completion: .peers,
    repetition: .adds)
  fileprivate static let newName: Option = Option(
    "as", "NAME", "The name that one file, folder or stream gets on arrival.", repetition: .isRefused)
  fileprivate static let queue: Option = Option(
    "queue", nil, "Return at once, and let `ferry run` send it when the device is there. Nothing is copied.")
  fileprivate static let text: Option = Option("text", "TEXT", "Send this text.", repetition: .isRefused)
}

extension Invocation {
  /// Files first, so that a missing one is noticed before a text about it has gone.
  fileprivate var payloads: [Payload] {
    get throws {
      let name: String? = try text(of: .newName)
      let message: [Payload] = try text(of: .text).map { [.text($0)] } ?? []
      if name != nil, paths.count != 1 { throw misuse("--as names exactly one file, folder or stream.") }
      guard !paths.isEmpty else {
        guard !message.isEmpty else { throw misuse("name a file or folder to send, or - or --text TEXT.") }
        return message
      }
      guard paths.count == 1 || !paths.contains("-") else {
        throw misuse("standard input (-) cannot be sent together with other paths.")
      }
      return try Payload.sorting(paths, name: name) + message
    }
  }
}
