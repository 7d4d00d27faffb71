import FerryHome
import FerryKit
import NearbyPlatform

/// The writer of standard error. On a terminal it keeps a live area below the printed lines, with the current
/// question and the progress bars. `Console` and `Dialog` use it from any thread, and one lock orders all
/// writes.
///
/// The cursor always rests on the live area's first line. Drawing therefore does not depend on the area's
/// previous height, which a resize or another program's output could change. Each frame is one write that
/// overwrites the previous frame, so nothing flickers.
final class Screen: Sendable {
  struct Size: Sendable {
    /// The usable columns. This is one less than the terminal has, because writing in the last column makes
    /// some terminals wrap.
    let width: Int
    let rows: Int
  }

  /// A function that lays out a question for a screen size. It returns the lines, and the cursor's column on
  /// the first line.
  typealias Question = @Sendable (Size) -> (lines: [String], cursor: Int)

  private struct State {
    var activity = Activity()
    var question: Question?
    var keyboard: Keyboard?
    /// The text that the live area currently shows. It is empty when the area is not shown.
    var frame: String = ""
    /// Whether a redraw has been scheduled.
    var isFrameDue: Bool = false
  }

  /// Whether standard error is a terminal that can redraw a live area.
  let isLive: Bool
  let theme: Theme
  private let state = Locked<State>(State())

  init(environment: [String: [UInt8]]) {
    isLive = StandardStream.error.isTerminal && environment["TERM"] != Array("dumb".utf8)
    theme = isLive ? Theme(terminalWith: environment) : Theme()
  }

  var size: Size {
    let (columns, rows) = StandardStream.error.size ?? (80, 24)
    return Size(width: max(1, columns - 1), rows: rows)
  }

  /// Writes permanent text above the live area. No line break is added.
  func write(_ text: String) {
    state.withLock { draw(&$0, after: text) }
  }

  /// Erases the live area, runs `body` and redraws the area. Use it to write to standard output, which may be
  /// the same terminal.
  func makeRoom(for body: () throws(SystemError) -> Void) throws(SystemError) {
    try state.withLock { (state) throws(SystemError) in
      let wasShown: Bool = erase(&state)
      defer { if wasShown { draw(&state) } }
      try body()
    }
  }

  /// Applies `events` to the progress bars, and schedules a redraw.
  func note(_ events: [Event]) {
    state.withLock { state in
      for event in events { state.activity.note(event) }
      drawSoon(&state)
    }
  }

  /// Shows `question` at the top of the live area, or removes the current question if it is nil.
  func show(question: Question?) {
    state.withLock { state in
      state.question = question
      draw(&state)
    }
  }

  /// Switches the terminal to reading single keys from `keyboard`. Passing nil restores the terminal's usual
  /// mode.
  func listen(to keyboard: Keyboard?) {
    state.withLock { state in
      state.keyboard = keyboard
      if let keyboard, isLive { keyboard.enterCbreakMode() } else { Keyboard.restore() }
    }
  }

  /// Redraws the live area after the terminal was resized or the process returned to the foreground.
  func redraw() {
    state.withLock { state in
      if isLive { state.keyboard?.enterCbreakMode() }
      draw(&state, after: "", isForced: true)
    }
  }

  /// Removes the `^C` that the terminal echoed, so that what follows starts on a clean line.
  func eraseEcho() {
    if isLive, StandardStream.error.isForeground { write("\r\u{1B}[K") }
  }

  /// Handles Ctrl-Z: restores the terminal, suspends the process, and redraws once the process continues.
  func suspend() {
    state.withLock { state in
      erase(&state)
      Keyboard.restore()
      Signal.suspend.performDefaultAction()
    }
    redraw()
  }

  /// Removes the live area before the process exits. If `waiting` is false, it does nothing while another
  /// thread holds the lock, so that a blocked write cannot delay the exit.
  func close(waiting: Bool) {
    if waiting { state.withLock { reset(&$0) } } else { state.withLockIfAvailable { reset(&$0) } }
  }

  private func reset(_ state: inout State) {
    erase(&state)
    state = State()
  }

  /// Schedules one redraw after `DisplayLimits.frameInterval`, unless a redraw is scheduled already.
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

  /// Writes the permanent `text` and then the current frame. Unless `isForced` is true, it writes nothing if
  /// there is no text and the frame is unchanged.
  private func draw(_ state: inout State, after text: String = "", isForced: Bool = false) {
    let frame: String = isLive && StandardStream.error.isForeground ? frame(for: state) : ""
    guard frame != state.frame || !text.isEmpty || isForced else { return }
    // Permanent text may not cover the old frame exactly, so the frame is erased first.
    let mustErase: Bool = !state.frame.isEmpty && (frame.isEmpty || !text.isEmpty)
    state.frame = frame
    try? StandardStream.error.write((mustErase ? Self.eraseDown : "") + text + frame)
  }

  /// Returns the text and escape sequences that draw the live area and move the cursor back to its first
  /// line. Returns an empty string if there is nothing to show.
  private func frame(for state: State) -> String {
    let size: Size = size
    let question: (lines: [String], cursor: Int) = state.question?(size) ?? ([], 0)
    let rows: Int = min(DisplayLimits.barRows, size.rows - 1 - question.lines.count)
    let lines: [String] =
      question.lines + ProgressBar(theme: theme, width: size.width).lines(for: state.activity, rows: rows)
    guard !lines.isEmpty else { return "" }
    let up: String = lines.count > 1 ? "\u{1B}[\(lines.count - 1)A" : ""
    let right: String = question.cursor > 0 ? "\u{1B}[\(question.cursor)C" : ""
    // Line wrapping is off during the frame, in case the terminal draws a character wider than Unicode
    // specifies.
    return "\r\u{1B}[?7l" + lines.joined(separator: "\u{1B}[K\r\n") + "\u{1B}[J\u{1B}[?7h\r" + up + right
  }

  /// Erases the live area, and returns whether it was shown.
  @discardableResult
  private func erase(_ state: inout State) -> Bool {
    guard !state.frame.isEmpty else { return false }
    state.frame = ""
    try? StandardStream.error.write(Self.eraseDown)
    return true
  }

  /// The escape sequence that erases from the cursor's line to the end of the screen. It works in two steps,
  /// because tmux scrolls when a single erase starts at the top left corner.
  private static let eraseDown: String = "\r\u{1B}[K \u{1B}[J\r"
}
