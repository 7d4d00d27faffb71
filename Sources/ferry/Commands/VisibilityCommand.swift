import FerryHome
import FerryKit

extension Command {
  static let visibility = Command(
    name: "visibility",
    operands: Operands(
      usage: "[everyone|trusted|off]", count: 0...1, completion: .words(["everyone", "trusted", "off", "on"])),
    summary: "Show or set who sees this device here",
    details: [
      """
      The level is remembered for each network that this machine is on, or with --interface for that one. \
      `on` means `everyone`. At every level the device can still be reached by its address.
      """,
      """
      With nothing set, everyone sees it on the network where Ferry first ran, on a direct cable, and while \
      Ferry is open in a terminal or a window. Elsewhere only trusted devices do.
      """,
    ],
    options: [.timeLimit], examples: ["ferry visibility trusted", "ferry visibility everyone --for 10m"]
  ) { context in
    let choice: (level: Visibility, time: Duration?)? = try context.invocation.visibilityChoice()
    let client = ControlClient(try await context.home())
    if let choice { try await client.setVisibility(choice.level, for: choice.time) }
    let (report, isListening) = try await client.visibility()
    if choice == nil {
      context.console.result(report.lines.joined(separator: "\n"), json: report.eventJSON)
    } else {
      context.console.report(.visibility(report))
    }
    if !isListening {
      context.console.printMessage("That holds once `ferry run` is started. Nothing is receiving now.")
    }
    return .done
  }
}

extension Option {
  fileprivate static let timeLimit = Option(
    "for", "TIME", "Go back to the earlier level after this long, as in 10m.")
}

extension Invocation {
  /// Returns the level that the command line sets, with the time from `--for`. Returns nil if no level is
  /// given, so that the command only shows the visibility.
  fileprivate func visibilityChoice() throws -> (level: Visibility, time: Duration?)? {
    let time: Duration? = try value(of: .timeLimit, as: .duration)
    guard let word = try operand?.lowercased() else {
      if time != nil { throw misuse("--for needs a level, as in `ferry visibility everyone --for 10m`.") }
      return nil
    }
    guard let level = word == "on" ? .everyone : Visibility(rawValue: word) else {
      throw misuse("visibility is everyone, trusted, on or off.")
    }
    if time == .zero { throw misuse("--for needs a time above zero, such as 10m.") }
    return (level, time)
  }
}
