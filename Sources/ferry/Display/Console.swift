import FerryHome
import FerryKit
import NearbyPlatform
import Synchronization

/// Everything a command prints: results on standard output, the rest on standard error, or JSON lines.
///
/// Text must already be printable. A failed write to standard output stops the command.
final class Console: Sendable {
  enum Verbosity { case quiet, normal, verbose }

  let screen: Screen
  let isJSON: Bool
  let verbosity: Verbosity
  private let onWriteFailure: @Sendable (SystemError) -> Void
  private let narrator: Locked<Narrator> = Locked(Narrator())
  private let isOutputTaken: Atomic<Bool> = Atomic(false)

  init(_ invocation: Invocation, screen: Screen, onWriteFailure: @escaping @Sendable (SystemError) -> Void) {
    self.screen = screen
    self.onWriteFailure = onWriteFailure
    isJSON = invocation.has(.json)
    verbosity = invocation.has(.quiet) ? .quiet : invocation.has(.verbose) ? .verbose : .normal
  }

  /// Leaves standard output to a received stream. Results and JSON lines then go to standard error.
  func giveUpOutput() { isOutputTaken.store(true, ordering: .relaxed) }

  /// Prints a line of the command's result, or `json` in its place.
  func result(_ text: String, json: JSONObject) { print(isJSON ? json.line : text) }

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

  /// Prints a line on standard output, whatever the mode.
  func print(_ text: String) {
    guard !isOutputTaken.load(ordering: .relaxed) else { return screen.write(text + "\n") }
    do {
      try screen.makeRoom { () throws(SystemError) in try StandardStream.output.write(text + "\n") }
    } catch {
      onWriteFailure(error)
    }
  }

  /// Prints a message on standard error, if the mode lets its kind through.
  func say(_ text: String, as kind: Remark.Kind = .news) {
    guard shows(kind) else { return }
    let theme: Theme = screen.theme
    switch kind {
    case .detail: screen.write(theme.paint(text, .faint) + "\n")
    case .news: screen.write(text + "\n")
    case .success: screen.write(theme.paint(text, .green) + "\n")
    case .warning: screen.write("\(theme.paint("ferry: warning:", .yellow)) \(text)\n")
    case .failure: screen.write("\(theme.paint("ferry:", .red)) \(text)\n")
    }
  }

  /// With a `dialog`, an offer is left for its question to describe.
  func report(_ event: Event, dialog: Dialog? = nil) {
    // A stream whose reader has had enough, as `head` does, is no failure to tell of.
    if case .failed = event, isOutputTaken.load(ordering: .relaxed),
      let error = StandardStream.output.closedPipe
    {
      return onWriteFailure(error)
    }
    if isJSON {
      if event.leadsToQuestion { dialog?.announceQuestion() }
      if case .detail = event, verbosity != .verbose { return }
      for object in event.jsonLines { print(object.line) }
    } else if screen.isLive, verbosity != .quiet {
      event.runningTransfer.map(screen.show)
      event.endedTransfer.map(screen.hide)
    }
    let remarks: [Remark] = narrator.withLock { narrator in
      narrator.width = screen.isLive ? screen.size.width : nil
      narrator.theme = screen.theme
      narrator.asksAboutOffers = dialog?.isAttended == true
      return narrator.remarks(on: event, at: .now)
    }
    for remark in remarks { say(remark.text, as: remark.kind) }
    if !isJSON, case .received(_, _, let text?) = event, !isOutputTaken.load(ordering: .relaxed) {
      print(received: text)
    }
  }

  /// A pipe gets the text as it was sent; a terminal gets its lines with the controls escaped.
  private func print(received text: String) {
    let body: Substring = text.utf8.last == UInt8(ascii: "\n") ? Substring(text.utf8.dropLast()) : text[...]
    guard StandardStream.output.isTerminal else { return print(String(body)) }
    let lines: [Substring] = body.split(omittingEmptySubsequences: false) { $0 == "\n" || $0 == "\r\n" }
    print(lines.map { printable($0.utf8) }.joined(separator: "\n"))
  }

  private func shows(_ kind: Remark.Kind) -> Bool {
    if isJSON, isOutputTaken.load(ordering: .relaxed) { return false }
    switch kind {
    case .warning, .failure: return true
    case .news, .success: return verbosity == .verbose || (verbosity == .normal && !isJSON)
    case .detail: return verbosity == .verbose
    }
  }
}
