import FerryHome
import FerryKit
import NearbyPlatform

/// The commands that show the current transfers and the history.
extension Command {
  static let status = Command(
    name: "status", summary: "Show each device's queue, and what needs attention",
    options: [.everyItem, .follow],
    examples: ["ferry status"], isService: { $0.has(.follow) },
    run: { context in
      let home: Home = try await context.home(isTolerant: true)
      let listsAll: Bool = context.invocation.has(.everyItem)
      let report: StatusReport = try await ControlClient(home).status(listingAll: listsAll) {
        context.console.report(.warning($0))
      }
      var text = StatusText(report: report, listsAll: listsAll)
      do {
        let queue = HookQueue(in: home) { context.console.report(.warning($0)) }
        text.hooks = try await onBlockingThreads {
          try queue.report(limit: listsAll ? .max : HomeLimits.listedHooks)
        }
      } catch {
        context.console.report(.warning("the jobs of on-receive cannot be read: \(error)"))
      }
      text.replaced = await onBlockingThreads {
        ReplacedSize.all(
          in: [home.settings.inbox] + report.services.compactMap(\.inbox), for: home.store.devices,
          limit: listsAll ? .max : HomeLimits.measuredEntries)
      }
      let replaced: JSONObject = ["replaced": text.replaced.map(\.json)]
      context.console.result(
        text.lines.joined(separator: "\n"), json: report.json + text.hooks.json + replaced)
      guard context.invocation.has(.follow) else { return .done }
      let isWatched: Bool = context.console.screen.isLive && !context.console.isJSON
      try await EventFollower(home, outlastsCommands: isWatched).run { context.console.report($0) }
      return .done
    })

  static let history = Command(
    name: "history", operands: Operands(usage: "[NAME]", count: 0...1), summary: "Show what came and went",
    details: [
      "With NAME, it shows the transfers that have a file with NAME in its path on either side, and where each such "
        + "file came from and went. NAME may also be a transfer's ID, or the first words of a text."
    ], options: [.last, .failed, .peer],
    examples: ["ferry history --last 5", "ferry history report.pdf", "ferry history --failed --peer bob"]
  ) { context in
    let defaultCount: Int = StandardStream.output.isTerminal ? DisplayLimits.historyRows : .max
    let count: Int = try context.invocation.value(of: .last, as: .count) ?? defaultCount
    let store: Store = try await context.home().store
    var devices: [Device]?
    if let peer = try context.invocation.text(of: .peer) {
      devices = store.devices.group(named: peer)?.members
      if devices == nil { devices = [try await store.findInHistory(peer)] }
    }
    let onlyFailed: Bool = context.invocation.has(.failed)
    let name: [UInt8]? = context.invocation.operands.first
    let records: [HistoryRecord] = try await store.history(
      limit: name == nil ? count : .max, onlyFailed: onlyFailed, with: devices?.map(\.id),
      listingFiles: name != nil)
    let search: HistorySearch? = name.map(HistorySearch.init)
    var matches: [HistorySearch.Match] = []
    for record in records where matches.count < count {
      guard let search else {
        matches.append((record, []))
        continue
      }
      if let match = search.match(record) { matches.append(match) }
    }
    if matches.isEmpty {
      let nothing: String = onlyFailed ? "Nothing has failed." : "Nothing has come or gone yet."
      context.console.printMessage(
        name.map { "Nothing in the history matches \"\(printable($0))\"." } ?? nothing)
      return .done
    }
    let text = HistoryText(matches: matches.reversed(), listsFiles: name != nil)
    context.console.print((context.console.isJSON ? text.jsonLines : text.lines).joined(separator: "\n"))
    return .done
  }
}

extension Option {
  fileprivate static let everyItem = Option("all", nil, "List every item.")
  fileprivate static let follow = Option(
    "follow", nil, "Go on showing what happens, also in commands that start later.", letter: "f")
  fileprivate static let failed = Option(
    "failed", nil, "Show only what failed, was declined or cancelled, or arrived in part.")
  fileprivate static let peer = Option(
    "peer", "DEVICE", "Show only what went to this device or group, or came from it.", completion: .peers,
    repetition: .isRefused)
  fileprivate static let last = Option(
    "last", "N",
    "Show only the newest N (default: \(DisplayLimits.historyRows) on a terminal, otherwise all).")
}
