import FerryHome
import FerryKit
import NearbyPlatform

/// The commands that show what is happening and what has happened.
extension Command {
  static let status: Command = Command(
    name: "status", summary: "Show the queue, progress, waiting offers and ignored files", options: [.follow],
    examples: ["ferry status"], isService: { $0.has(.follow) },
    run: { context in
      let client: ControlClient = ControlClient(try await context.home())
      let report: StatusReport = try await client.status()
      context.console.result(report.lines.joined(separator: "\n"), json: report.json)
      if context.invocation.has(.follow) { try await client.follow { context.console.report($0) } }
      return .done
    })

  static let history: Command = Command(
    name: "history", summary: "Show what came and went", options: [.last],
    examples: ["ferry history --last 5"]
  ) { context in
    let usual: Int = StandardStream.output.isTerminal ? DisplayLimits.historyRows : .max
    let count: Int = try context.invocation.value(of: .last, as: .count) ?? usual
    let records: [HistoryRecord] = try await context.home().store.history(limit: count)
    if records.isEmpty { context.console.say("Nothing has come or gone yet.") }
    context.console.results(records.reversed(), under: ["WHEN", "OUTCOME", "SIZE", "DEVICE", "NAME"]) {
      record in
      let row: [String] = [
        formattedLocalTime(secondsSince1970: record.time), record.outcome.rawValue,
        formattedSize(record.bytes),
        "\(record.direction.preposition) \(record.peer.label)",
        record.name + (record.detail.map { " (\($0))" } ?? ""),
      ]
      return (row, record.json)
    }
    return .done
  }
}

extension Option {
  fileprivate static let follow: Option = Option("follow", nil, "Go on showing what happens.", letter: "f")
  fileprivate static let last: Option = Option(
    "last", "N",
    "Show only the newest N (default: \(DisplayLimits.historyRows) on a terminal, otherwise all).")
}
