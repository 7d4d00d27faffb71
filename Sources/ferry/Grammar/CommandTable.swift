import FerryHome
import FerryKit
import NearbyPlatform

extension Command {
  /// The commands that help lists, under their headings and in order.
  static let groups: [(title: String, commands: [Command])] = [
    ("Sending and receiving", [run, send, receive, watch, page, share, chat, hotspot]),
    ("Devices", [pair, peers, id, trust, device, group, block, forget]),
    ("While it runs", [status, history, accept, decline, cancel, pause, resume, first, visibility, reload]),
    ("Setup", [doctor, config, completions, manual, help]),
  ]

  static let listed: [Command] = groups.flatMap(\.commands)

  /// Command names from other tools, each with Ferry's equivalent. They are only suggested in an error, and
  /// never run.
  private static let synonyms: [String: String] = [
    "recv": "receive", "get": "receive", "listen": "receive", "serve": "run", "start": "run", "daemon": "run",
    "ls": "peers", "list": "peers", "devices": "peers", "scan": "peers", "unpair": "forget",
    "untrust": "forget", "unblock": "forget", "remove": "forget", "reject": "decline", "log": "history",
    "groups": "group", "rules": "device", "whoami": "id", "man": "manual", "version": "--version",
  ]

  /// Returns the command called `name`, or throws a usage error that suggests the closest command.
  static func named(_ name: String) throws(FerryError) -> Command {
    if let command = (listed + [complete]).first(where: { $0.name == name }) { return command }
    let guess: String? = synonyms[name] ?? closestMatch(to: name, among: listed.map(\.name))
    let advice: String = guess.map { "Did you mean `ferry \($0)`?" } ?? "`ferry --help` lists them."
    throw FerryError(.usage, "\"\(printable(name))\" is not a command. \(advice)")
  }
}
