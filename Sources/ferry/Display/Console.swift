import FerryHome
import FerryKit
import NearbyPlatform
import Synchronization

/// The output of a command. Results and JSON lines go to standard output, and messages go to standard error.
///
/// Any thread may use it. Callers must escape untrusted text first. A failed write to standard output stops
/// the command. Output that goes to the systemd journal never includes a URL's token or a received text.
final class Console: Sendable {
  enum Verbosity { case quiet, normal, verbose }

  let screen: Screen
  let isJSON: Bool
  let verbosity: Verbosity
  /// Whether standard error goes to the systemd journal.
  let isErrorLogged: Bool = StandardStream.error.isJournal
  /// Whether standard output goes to the systemd journal.
  private let isOutputLogged: Bool = StandardStream.output.isJournal
  private let onWriteFailure: @Sendable (SystemError) -> Void
  private let formatter = Locked<EventFormatter>(EventFormatter())
  /// Whether standard output carries a received stream, so that nothing else may be written to it.
  private let isOutputReserved = Atomic<Bool>(false)

  init(_ invocation: Invocation, screen: Screen, onWriteFailure: @escaping @Sendable (SystemError) -> Void) {
    self.screen = screen
    self.onWriteFailure = onWriteFailure
    isJSON = invocation.has(.json)
    if invocation.has(.quiet) {
      verbosity = .quiet
    } else {
      verbosity = invocation.has(.verbose) ? .verbose : .normal
    }
  }

  /// Reserves standard output for a received stream. Results and JSON lines then go to standard error.
  func giveUpOutput() { isOutputReserved.store(true, ordering: .relaxed) }

  /// Prints `text` on standard output as the command's result. With `--json`, it prints `json` instead.
  func result(_ text: @autoclosure () -> String, json: @autoclosure () -> JSONObject) {
    print(isJSON ? json().line : text())
  }

  /// Prints `items` as a table, or as one JSON line each with `--json`. `row` returns an item's cells and its
  /// JSON.
  func results<Item>(_ items: [Item], under headings: [String], row: (Item) -> ([String], JSONObject)) {
    guard !items.isEmpty else { return }
    let rows: [(cells: [String], json: JSONObject)] = items.map(row)
    let lines: [String] = isJSON ? rows.map(\.json.line) : table([headings] + rows.map(\.cells))
    print(lines.joined(separator: "\n"))
  }

  /// Prints a confirmation on standard error. With `--json`, it prints `json` on standard output instead.
  func confirm(_ text: String, json: JSONObject) {
    if isJSON { print(json.line) } else { printMessage(text) }
  }

  /// Prints a confirmation such as "Paused a.mov." for each of `names`, or one line with a count if there are
  /// many. With `--json`, it prints a JSON line for each name instead.
  func confirm(_ verb: String, each names: [String], ending: String = "", json: (String) -> JSONObject) {
    guard !names.isEmpty else { return }
    guard !isJSON else {
      print(names.map { json($0).line }.joined(separator: "\n"))
      return
    }
    let areNamed: Bool = names.count <= DisplayLimits.namedItems || verbosity == .verbose
    printMessage(
      (areNamed ? names : [counted(names.count, "item")]).map {
        ConsoleMessage(.news, "\(verb) \($0)\(ending).")
      })
  }

  /// Prints a line on standard output, regardless of `--quiet` and `--json`.
  func print(_ text: String) { write(output: text + "\n") }

  /// Prints a message on standard error, unless `--quiet`, `--json` or the lack of `--verbose` suppresses its
  /// kind.
  func printMessage(_ text: String, as kind: ConsoleMessage.Kind = .news) {
    printMessage([ConsoleMessage(kind, text)])
  }

  func report(_ event: Event) { report([event]) }

  /// Prints a batch of events, with as few writes as possible. If a user attends `dialog`, a waiting offer is
  /// not printed, because the question about it describes it.
  func report(_ events: [Event], dialog: Dialog? = nil) {
    let isReserved: Bool = isOutputReserved.load(ordering: .relaxed)
    // If the stream's reader has closed the pipe, as `head` does, the failed transfer is not reported.
    if isReserved, let index = events.firstIndex(where: { if case .failed = $0 { true } else { false } }),
      let error = StandardStream.output.closedPipe
    {
      report(Array(events[..<index]), dialog: dialog)
      onWriteFailure(error)
      return
    }
    let isResultLogged: Bool = isReserved ? isErrorLogged : isOutputLogged
    if isJSON {
      if events.contains(where: \.leadsToQuestion) { dialog?.announceQuestion() }
      printJSON(of: isResultLogged ? events.map(\.withoutText) : events)
    } else if screen.isLive, verbosity != .quiet {
      screen.note(events)
    }
    var messages: [ConsoleMessage] = []
    formatter.withLock { formatter in
      formatter.width = screen.isLive ? screen.size.width : nil
      formatter.theme = screen.theme
      formatter.asksAboutOffers = dialog?.isAttended == true
      formatter.leastKind = minimumKind
      let now: ContinuousClock.Instant = .now
      for event in events {
        messages += formatter.remarks(on: isErrorLogged ? event.withoutText : event, at: now)
        guard !isJSON, !isReserved, !isResultLogged, case .received(_, _, let text?) = event else { continue }
        printMessage(messages)
        messages = []
        print(received: text)
      }
    }
    printMessage(messages)
  }

  private func printJSON(of events: [Event]) {
    var lines: [UInt8] = []
    for event in events {
      if case .detail = event, verbosity != .verbose { continue }
      for object in event.jsonLines {
        object.writeJSON(to: &lines)
        lines.append(UInt8(ascii: "\n"))
      }
    }
    if !lines.isEmpty { write(output: String(decoding: lines, as: UTF8.self)) }
  }

  private func write(output text: String) {
    guard !isOutputReserved.load(ordering: .relaxed) else {
      write(error: text)
      return
    }
    let text: String = isOutputLogged ? text.withoutURLTokens : text
    do {
      try screen.makeRoom { () throws(SystemError) in try StandardStream.output.write(text) }
    } catch {
      onWriteFailure(error)
    }
  }

  private func write(error text: String) { screen.write(isErrorLogged ? text.withoutURLTokens : text) }

  private func printMessage(_ messages: [ConsoleMessage]) {
    guard !(isJSON && isOutputReserved.load(ordering: .relaxed)) else { return }
    let text: String = messages.filter { $0.kind >= minimumKind }.map { painted($0) + "\n" }.joined()
    if !text.isEmpty { write(error: text) }
  }

  /// Returns the text of `message` in its kind's colour. Warnings and failures get the prefix "ferry:".
  private func painted(_ message: ConsoleMessage) -> String {
    let theme: Theme = screen.theme
    return switch message.kind {
    case .detail: theme.paint(message.text, .faint)
    case .news: message.text
    case .success: theme.paint(message.text, .green)
    case .warning: "\(theme.paint("ferry: warning:", .yellow)) \(message.text)"
    case .failure: "\(theme.paint("ferry:", .red)) \(message.text)"
    }
  }

  /// Prints a received text. A pipe or a file gets the text as it was sent, and a terminal gets it with
  /// control characters escaped.
  private func print(received text: String) {
    let body: Substring = text.utf8.last == UInt8(ascii: "\n") ? Substring(text.utf8.dropLast()) : text[...]
    guard StandardStream.output.isTerminal else {
      print(String(body))
      return
    }
    let lines: [Substring] = body.split(omittingEmptySubsequences: false) { $0 == "\n" || $0 == "\r\n" }
    print(lines.map { printable($0.utf8) }.joined(separator: "\n"))
  }

  /// The least important kind of message that is printed.
  private var minimumKind: ConsoleMessage.Kind {
    switch verbosity {
    case .verbose: .detail
    case .normal: isJSON ? .warning : .news
    case .quiet: .warning
    }
  }
}
