import FerryHome
import FerryKit
import FoundationEssentials
import NearbyPlatform

/// The keyboard, lent to one question at a time.
final class Dialog: Sendable {
  private struct State {
    /// The first has the keyboard.
    var queue: [(ticket: Int, turn: AsyncStream<Void>.Continuation)] = []
    var tickets: Int = 0
    var decoder = KeyDecoder()
    var keys: ArraySlice<Key> = []
    var announced: ContinuousClock.Instant?
  }

  let screen: Screen
  /// Nil when the answers come from a script.
  private let keyboard: Keyboard?
  private let input: Input
  private let state = Locked<State>(State())

  /// Nil unless a person can both see a question and answer it.
  init?(screen: Screen) {
    guard StandardStream.error.isTerminal, let keyboard = Keyboard() else { return nil }
    self.screen = screen
    self.keyboard = keyboard
    input = keyboard.input
  }

  /// Takes each answer from a line of `script`.
  init(screen: Screen, script: Input) {
    self.screen = screen
    keyboard = nil
    input = script
  }

  var isScripted: Bool { keyboard == nil }
  var isAttended: Bool { keyboard?.isForeground ?? true }

  /// Whether a question can be redrawn as it is answered.
  var isLive: Bool { screen.isLive && keyboard != nil }

  /// Call it before printing an event that a question follows, so that a quick answer is not discarded.
  func announceQuestion() {
    state.withLock { state in
      guard state.queue.isEmpty else { return }
      keyboard?.discardTypedAhead()
      state.announced = .now
    }
  }

  /// Waits for earlier questions to end. The other methods are for use within `body`.
  func hold<Answer>(_ body: () async throws -> Answer) async throws -> Answer {
    let (wait, turn): (AsyncStream<Void>, AsyncStream<Void>.Continuation) = AsyncStream.makeStream()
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

  /// Nil at the end of input.
  func nextKey() async throws -> Key? {
    while true {
      if let key = state.withLock({ $0.keys.popFirst() }) { return key }
      guard let bytes = try await input.read(atMost: DisplayLimits.lineLength) else { return nil }
      state.withLock { $0.keys = $0.decoder.keys(in: bytes)[...] }
    }
  }

  /// The typed line, which is gone from a live screen afterwards. Nil after Ctrl-D or at the end of input.
  func readLine(after prompt: String) async throws -> String? {
    var editor = LineEditor()
    if !isLive { screen.write(prompt + (input.isTerminal ? "" : "\n")) }
    defer { screen.show(question: nil) }
    while true {
      // Pasted text is drawn once, not once for each of its characters.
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

  /// Asks until the answer is the start of one of the words. The answer stays on the screen.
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
