import FerryHome
import FerryKit
import NearbyPlatform

/// Standard error: lines that stay and, on a terminal, a live area below them with a question and the bars.
///
/// The cursor rests on the live area's first line. Drawing therefore never has to know how tall the area
/// was, which a resize or another program's output would falsify. Each frame is one write that overwrites
/// the last in place, so nothing flickers.
final class Screen: Sendable {
  struct Size: Sendable {
    /// One less than the terminal has, since writing in the last column makes some of them wrap.
    let width: Int
    let rows: Int
  }

  /// The lines of a question, with the column of the cursor on the first.
  typealias Question = @Sendable (Size) -> (lines: [String], cursor: Int)

  private struct State {
    var activity = Activity()
    var question: Question?
    var keyboard: Keyboard?
    /// What the live area shows now. Empty when there is none.
    var frame: String = ""
    var isFrameDue: Bool = false
  }

  /// Whether there is a live area.
  let isLive: Bool
  let theme: Theme
  private let state = Locked<State>(State())

  init(environment: [String: [UInt8]]) {
    isLive = StandardStream.error.isTerminal && environment["TERM"] != Array("dumb".utf8)
    theme = isLive ? Theme(terminalWith: environment) : Theme()
  }

  var size: Size {
    let (columns, rows): (Int, Int) = StandardStream.error.size ?? (80, 24)
    return Size(width: max(1, columns - 1), rows: rows)
  }

  /// Adds text that stays. It ends with its own line break, if it wants one.
  func write(_ text: String) {
    state.withLock { draw(&$0, after: text) }
  }

  /// Clears the live area while `body` writes to the same terminal by another descriptor.
  func makeRoom(for body: () throws(SystemError) -> Void) throws(SystemError) {
    try state.withLock { (state) throws(SystemError) in
      let wasShown: Bool = erase(&state)
      defer { if wasShown { draw(&state) } }
      try body()
    }
  }

  /// Brings the bars up to date.
  func note(_ events: [Event]) {
    state.withLock { state in
      for event in events { state.activity.note(event) }
      drawSoon(&state)
    }
  }

  func show(question: Question?) {
    state.withLock { state in
      state.question = question
      draw(&state)
    }
  }

  /// Takes keys one by one from `keyboard`, or gives the terminal its usual mode back.
  func listen(to keyboard: Keyboard?) {
    state.withLock { state in
      state.keyboard = keyboard
      if let keyboard, isLive { keyboard.takeKeys() } else { Keyboard.restore() }
    }
  }

  /// After a resize, or on coming back to the foreground.
  func redraw() {
    state.withLock { state in
      if isLive { state.keyboard?.takeKeys() }
      draw(&state, after: "", isForced: true)
    }
  }

  /// Removes the `^C` that the terminal echoed, so that what follows starts on a clean line.
  func eraseEcho() {
    if isLive, StandardStream.error.isForeground { write("\r\u{1B}[K") }
  }

  /// Hands the terminal to the shell until the job continues.
  func suspend() {
    state.withLock { state in
      erase(&state)
      Keyboard.restore()
      Signal.suspend.performDefaultAction()
    }
    redraw()
  }

  /// Removes the live area for good. Without `waiting`, a write that is stuck cannot hold up an exit.
  func close(waiting: Bool) {
    if waiting { state.withLock { reset(&$0) } } else { state.withLockIfAvailable { reset(&$0) } }
  }

  private func reset(_ state: inout State) {
    erase(&state)
    state = State()
  }

  private func drawSoon(_ state: inout State) {
    guard !state.isFrameDue else { return }
    state.isFrameDue = true
    Task {
      try? await Task.sleep(for: DisplayLimits.frameInterval)
      self.state.withLock { state in
        state.isFrameDue = false
        draw(&state)
      }
    }
  }

  private func draw(_ state: inout State, after text: String = "", isForced: Bool = false) {
    let frame: String = isLive && StandardStream.error.isForeground ? frame(for: state) : ""
    guard frame != state.frame || !text.isEmpty || isForced else { return }
    // Lines that stay may wrap or be short, so they start on a clean area.
    let mustErase: Bool = !state.frame.isEmpty && (frame.isEmpty || !text.isEmpty)
    state.frame = frame
    try? StandardStream.error.write((mustErase ? Self.eraseDown : "") + text + frame)
  }

  private func frame(for state: State) -> String {
    let size: Size = size
    let question: (lines: [String], cursor: Int) = state.question?(size) ?? ([], 0)
    let rows: Int = min(DisplayLimits.barRows, size.rows - 1 - question.lines.count)
    let lines: [String] =
      question.lines + ProgressBar(theme: theme, width: size.width).lines(for: state.activity, rows: rows)
    guard !lines.isEmpty else { return "" }
    let up: String = lines.count > 1 ? "\u{1B}[\(lines.count - 1)A" : ""
    let right: String = question.cursor > 0 ? "\u{1B}[\(question.cursor)C" : ""
    // Wrapping is off meanwhile, in case the terminal draws some character wider than Unicode says.
    return "\r\u{1B}[?7l" + lines.joined(separator: "\u{1B}[K\r\n") + "\u{1B}[J\u{1B}[?7h\r" + up + right
  }

  @discardableResult
  private func erase(_ state: inout State) -> Bool {
    guard !state.frame.isEmpty else { return false }
    state.frame = ""
    try? StandardStream.error.write(Self.eraseDown)
    return true
  }

  /// In two steps, because tmux takes one erase from the top left corner as a reason to scroll.
  private static let eraseDown: String = "\r\u{1B}[K \u{1B}[J\r"
}
