import FerryHome
import FerryKit
import NearbyPlatform
import Synchronization

/// Everything a command prints: results on standard output, the rest on standard error, or JSON lines.
///
/// Text must already be printable. A failed write to standard output stops the command. A stream that goes to the
/// journal gets no link and no received text.
final class Console: Sendable {
  enum Verbosity { case quiet, normal, verbose }

  let screen: Screen
  let isJSON: Bool
  let verbosity: Verbosity
  let isErrorLogged: Bool = StandardStream.error.isJournal
  private let isOutputLogged: Bool = StandardStream.output.isJournal
  private let onWriteFailure: @Sendable (SystemError) -> Void
  private let narrator = Locked<Narrator>(Narrator())
  private let isOutputTaken = Atomic<Bool>(false)

  init(_ invocation: Invocation, screen: Screen, onWriteFailure: @escaping @Sendable (SystemError) -> Void) {
    self.screen = screen
    self.onWriteFailure = onWriteFailure
    isJSON = invocation.has(.json)
    verbosity = invocation.has(.quiet) ? .quiet : invocation.has(.verbose) ? .verbose : .normal
  }

  /// Leaves standard output to a received stream. Results and JSON lines then go to standard error.
  func giveUpOutput() { isOutputTaken.store(true, ordering: .relaxed) }

  /// Prints a line of the command's result, or `json` in its place.
  func result(_ text: @autoclosure () -> String, json: @autoclosure () -> JSONObject) {
    print(isJSON ? json().line : text())
  }

  /// Prints a table, or one JSON line for each of its rows.
  func results<Item>(_ items: [Item], under headings: [String], row: (Item) -> ([String], JSONObject)) {
    guard !items.isEmpty else { return }
    let lines: [String] = isJSON ? items.map { row($0).1.line } : table([headings] + items.map { row($0).0 })
    print(lines.joined(separator: "\n"))
  }

  /// Says that something was done, or prints `json` in its place.
  func confirm(_ text: String, json: JSONObject) {
    if isJSON { print(json.line) } else { say(text) }
  }

  /// Says that `verb` was done to each of a few things, or to so many of them. JSON has a line for each.
  func confirm(_ verb: String, each names: [String], ending: String = "", json: (String) -> JSONObject) {
    guard !names.isEmpty else { return }
    if isJSON { return print(names.map { json($0).line }.joined(separator: "\n")) }
    let areNamed: Bool = names.count <= DisplayLimits.namedItems || verbosity == .verbose
    say((areNamed ? names : [counted(names.count, "item")]).map { Remark(.news, "\(verb) \($0)\(ending).") })
  }

  /// Prints a line on standard output, whatever the mode.
  func print(_ text: String) { write(output: text + "\n") }

  /// Prints a message on standard error, if the mode lets its kind through.
  func say(_ text: String, as kind: Remark.Kind = .news) { say([Remark(kind, text)]) }

  func report(_ event: Event) { report([event]) }

  /// Shows a group of events with one write to each stream. With a `dialog`, an offer is left for its question
  /// to describe.
  func report(_ events: [Event], dialog: Dialog? = nil) {
    let isTaken: Bool = isOutputTaken.load(ordering: .relaxed)
    // A stream whose reader has had enough, as `head` does, is no failure to tell of.
    if isTaken, let index = events.firstIndex(where: { if case .failed = $0 { true } else { false } }),
      let error = StandardStream.output.closedPipe
    {
      report(Array(events[..<index]), dialog: dialog)
      return onWriteFailure(error)
    }
    let isResultLogged: Bool = isTaken ? isErrorLogged : isOutputLogged
    if isJSON {
      if events.contains(where: \.leadsToQuestion) { dialog?.announceQuestion() }
      printJSON(of: isResultLogged ? events.map(\.withoutText) : events)
    } else if screen.isLive, verbosity != .quiet {
      screen.note(events)
    }
    var remarks: [Remark] = []
    narrator.withLock { narrator in
      narrator.width = screen.isLive ? screen.size.width : nil
      narrator.theme = screen.theme
      narrator.asksAboutOffers = dialog?.isAttended == true
      narrator.leastKind = leastKind
      let now: ContinuousClock.Instant = .now
      for event in events {
        remarks += narrator.remarks(on: isErrorLogged ? event.withoutText : event, at: now)
        guard !isJSON, !isTaken, !isResultLogged, case .received(_, _, let text?) = event else { continue }
        say(exchange(&remarks, with: []))
        print(received: text)
      }
    }
    say(remarks)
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
    guard !isOutputTaken.load(ordering: .relaxed) else { return write(error: text) }
    let text: String = isOutputLogged ? text.withoutURLTokens : text
    do {
      try screen.makeRoom { () throws(SystemError) in try StandardStream.output.write(text) }
    } catch {
      onWriteFailure(error)
    }
  }

  private func write(error text: String) { screen.write(isErrorLogged ? text.withoutURLTokens : text) }

  private func say(_ remarks: [Remark]) {
    guard !(isJSON && isOutputTaken.load(ordering: .relaxed)) else { return }
    let text: String = remarks.filter { $0.kind >= leastKind }.map { painted($0) + "\n" }.joined()
    if !text.isEmpty { write(error: text) }
  }

  private func painted(_ remark: Remark) -> String {
    let theme: Theme = screen.theme
    return switch remark.kind {
    case .detail: theme.paint(remark.text, .faint)
    case .news: remark.text
    case .success: theme.paint(remark.text, .green)
    case .warning: "\(theme.paint("ferry: warning:", .yellow)) \(remark.text)"
    case .failure: "\(theme.paint("ferry:", .red)) \(remark.text)"
    }
  }

  /// A pipe gets the text as it was sent; a terminal gets its lines with the controls escaped.
  private func print(received text: String) {
    let body: Substring = text.utf8.last == UInt8(ascii: "\n") ? Substring(text.utf8.dropLast()) : text[...]
    guard StandardStream.output.isTerminal else { return print(String(body)) }
    let lines: [Substring] = body.split(omittingEmptySubsequences: false) { $0 == "\n" || $0 == "\r\n" }
    print(lines.map { printable($0.utf8) }.joined(separator: "\n"))
  }

  private var leastKind: Remark.Kind {
    verbosity == .verbose ? .detail : verbosity == .normal && !isJSON ? .news : .warning
  }
}
