import FerryHome
import FerryKit
import FoundationEssentials
import NearbyPlatform

/// The means of asking the user questions, on a terminal or through a script's standard input. The prompts,
/// the device picker and the chat share one dialog.
///
/// Any task may ask, but must do so inside `withKeyboard`, which lets one question at a time read keys.
final class Dialog: Sendable {
  private struct State {
    /// The questions that want the keyboard, in order. The first has it, and finishing a question's `turn`
    /// wakes that question.
    var queue: [(ticket: Int, turn: AsyncStream<Void>.Continuation)] = []
    var tickets: Int = 0
    var decoder = KeyDecoder()
    /// The keys that have been decoded but not yet consumed.
    var keys: ArraySlice<Key> = []
    /// When `announceQuestion` last announced a question that has not started yet.
    var announced: ContinuousClock.Instant?
  }

  let screen: Screen
  /// The terminal's keyboard, or nil if the answers come from a script.
  private let keyboard: Keyboard?
  private let input: Input
  private let state = Locked<State>(State())

  /// Creates a dialog on the terminal. Returns nil unless standard error is a terminal and a keyboard is
  /// available.
  init?(screen: Screen) {
    guard StandardStream.error.isTerminal, let keyboard = Keyboard() else { return nil }
    self.screen = screen
    self.keyboard = keyboard
    input = keyboard.input
  }

  /// Creates a dialog that reads each answer from a line of `script`.
  init(screen: Screen, script: Input) {
    self.screen = screen
    keyboard = nil
    input = script
  }

  var isScripted: Bool { keyboard == nil }
  /// Whether a question can be answered at the moment. It is false while the process is a background job.
  var isAttended: Bool { keyboard?.isForeground ?? true }

  /// Whether a question can be redrawn while the user types.
  var isLive: Bool { screen.isLive && keyboard != nil }

  /// Discards typed-ahead keys early, so that the next question keeps whatever is typed from here on. Call it
  /// before printing an event that precedes a question, or a quick answer to that event would be lost.
  func announceQuestion() {
    state.withLock { state in
      guard state.queue.isEmpty else { return }
      keyboard?.discardTypedAhead()
      state.announced = .now
    }
  }

  /// Waits until earlier questions have ended, and then runs `body` with sole use of the keyboard. Keys that
  /// were typed earlier are discarded, so that they cannot answer the question by accident.
  func withKeyboard<Answer>(_ body: () async throws -> Answer) async throws -> Answer {
    let (wait, turn) = AsyncStream<Void>.makeStream()
    let ticket: Int = state.withLock { state in
      state.tickets += 1
      state.queue.append((state.tickets, turn))
      state.queue.first?.turn.finish()
      return state.tickets
    }
    defer {
      state.withLock { state in
        state.queue.removeAll { $0.ticket == ticket }
        state.queue.first?.turn.finish()
      }
    }
    for await _ in wait {}
    try Task.checkCancellation()
    screen.listen(to: keyboard)
    defer {
      screen.show(question: nil)
      screen.listen(to: nil)
    }
    state.withLock { state in
      let isAnnounced: Bool =
        state.announced.take().map { .now - $0 < DisplayLimits.announcementTime } ?? false
      guard let keyboard else { return }
      if !isAnnounced { keyboard.discardTypedAhead() }
      state.keys = []
    }
    return try await body()
  }

  /// Waits for the next key, and returns nil at the end of input.
  func nextKey() async throws -> Key? {
    while true {
      if let key = state.withLock({ $0.keys.popFirst() }) { return key }
      guard let bytes = try await input.read(atMost: DisplayLimits.lineLength) else { return nil }
      state.withLock { $0.keys = $0.decoder.keys(in: bytes)[...] }
    }
  }

  /// Shows `prompt` and returns the line that the user types, or nil after Ctrl-D or at the end of input. On
  /// a live screen, the prompt and the line are erased afterwards.
  func readLine(after prompt: String) async throws -> String? {
    var editor = LineEditor()
    if !isLive { screen.write(prompt + (input.isTerminal ? "" : "\n")) }
    defer { screen.show(question: nil) }
    while true {
      // The line is redrawn only when no keys are pending, so that pasted text is drawn once.
      if isLive, state.withLock({ $0.keys.isEmpty }) {
        screen.show { [editor, theme = screen.theme] size in
          let line: (text: String, cursor: Int) = editor.line(after: prompt, width: size.width, theme: theme)
          return ([line.text], line.cursor)
        }
      }
      switch try await nextKey() {
      case .enter: return editor.text
      case nil: return editor.text.isEmpty ? nil : editor.text
      case .endOfInput where editor.text.isEmpty: return nil
      case let key?: editor.apply(key)
      }
    }
  }

  /// Repeats `prompt` until the answer is a prefix of a key of `words`, and returns the first such key's
  /// value. The answer stays on the screen. Returns nil at the end of input.
  func choose<Choice>(_ prompt: String, among words: KeyValuePairs<String, Choice>) async throws -> Choice? {
    while let line = try await readLine(after: prompt) {
      let typed: String = trimmed(line).lowercased()
      guard !typed.isEmpty, let match = words.first(where: { $0.key.hasPrefix(typed) }) else { continue }
      if isLive { screen.write(prompt + match.key + "\n") }
      return match.value
    }
    return nil
  }
}
