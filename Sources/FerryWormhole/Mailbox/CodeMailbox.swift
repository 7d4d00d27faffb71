import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformInternet

/// The mailbox of one code, as a place to post and await letters. It hides lost connections: it connects
/// again, and posts what the server does not hold.
///
/// `Wormhole` owns it, keeps `run` going, and calls `close` at the end. It knows nothing of keys.
final class CodeMailbox: Sendable {
  private struct State {
    var nameplate: String?
    var isReleased: Bool = false
    var mailbox: String?
    /// The connection, while the mailbox is open on it.
    var connection: MailboxConnection?
    var outgoing: [Letter] = []
    /// The phases of the outgoing letters that the server has echoed on this connection.
    var stored: Set<String> = []
    /// The other side's first letter of each phase.
    var incoming: [String: Letter] = [:]
    /// How `run` ended, or nil while it runs.
    var ending: (any Error)?
  }

  let side: String
  private let settings: Settings
  private let report: @Sendable (Event) -> Void
  private let state: Watched<State>

  /// Without a `nameplate`, the server picks one.
  init(nameplate: String?, settings: Settings, report: @escaping @Sendable (Event) -> Void) throws {
    side = hexadecimal(try Sodium.shared.randomBytes(5))
    self.settings = settings
    self.report = report
    state = Watched(State(nameplate: nameplate))
  }

  var outsideAddress: String? { state.value.connection?.outsideAddress }

  /// Keeps the mailbox open until `close`. A server that was never reached is not tried again.
  @Sendable func run() async {
    var ending: any Error = CancellationError()
    do {
      try await retrying(under: RetryPolicy(patience: settings.timeout, at: .now)) { _ in
        do {
          try await serveConnection()
        } catch  where state.value.mailbox == nil {
          throw FerryError(error)
        }
      } rest: { error, wait in
        report(.detail("\(error)"))
        try await Task.sleep(for: wait)
      }
    } catch {
      ending = error
    }
    state.update { $0.ending = ending }
  }

  /// Waits until the mailbox is open, and returns its nameplate.
  func opened() async throws -> String { try await first { $0.connection == nil ? nil : $0.nameplate } }

  func post(_ body: [UInt8], phase: String) {
    state.update { $0.outgoing.append(Letter(side: side, phase: phase, body: body)) }
  }

  /// Waits for the other side's letter of `phase`.
  func letter(_ phase: String) async throws -> Letter { try await first { $0.incoming[phase] } }

  /// Frees the nameplate for other people's codes. If that fails, the server frees it after some minutes.
  func releaseNameplate() async {
    let (wasReleased, current): (Bool, State) = state.update { (exchange(&$0.isReleased, with: true), $0) }
    if !wasReleased, let nameplate = current.nameplate { try? await current.connection?.release(nameplate) }
  }

  /// Waits briefly until the server holds every letter, and leaves the mailbox. It does so even if the task
  /// is cancelled, because the last letter may tell the other side why.
  func close(mood: String) async {
    guard let connection = state.value.connection else { return }
    let closing = Task {
      try await within(WormholeLimits.closingTime) { [self] in
        _ = try await first { state in
          state.outgoing.allSatisfy { state.stored.contains($0.phase) } ? () : nil
        }
        await releaseNameplate()
        try await connection.close(mood: mood)
        try await state.wait { $0.ending != nil }
      }
    }
    _ = await closing.result
  }

  private func first<Value>(_ select: (State) -> Value?) async throws -> Value {
    try await state.first { (state) -> Result<Value, any Error>? in
      select(state).map { .success($0) } ?? state.ending.map { .failure($0) }
    }.get()
  }

  private func serveConnection() async throws {
    let connection = try await MailboxConnection(
      to: settings.mailboxServer, as: side, messageLimit: WormholeLimits.messageBytes)
    let before: State = state.value
    if before.mailbox == nil, let news = connection.news { report(.notice(news)) }
    let nameplate: String = if let known = before.nameplate { known } else { try await connection.allocate() }
    // A server that has lost its database knows the nameplate again only if it is claimed again.
    let mailbox: String =
      if before.isReleased, let known = before.mailbox { known } else {
        try await connection.claim(nameplate)
      }
    state.update { $0.stored = [] }
    try await connection.open(mailbox, take: take)
    state.update { state in
      state.nameplate = nameplate
      state.mailbox = mailbox
      state.connection = connection
    }
    defer { state.update { $0.connection = nil } }
    try await race(
      { try await connection.readLetters(self.take) }, { try await self.postLetters(on: connection) })
  }

  private func postLetters(on connection: MailboxConnection) async throws {
    for position in 0... {
      let letter: Letter = try await state.first { $0.outgoing.dropFirst(position).first }
      if !state.value.stored.contains(letter.phase) {
        try await connection.add(letter.body, phase: letter.phase)
      }
    }
  }

  private func take(_ letter: Letter) {
    state.update { state in
      if letter.side == side {
        if state.outgoing.contains(where: { $0.phase == letter.phase }) { state.stored.insert(letter.phase) }
      } else if state.incoming[letter.phase] == nil, state.incoming.count < WormholeLimits.messages {
        state.incoming[letter.phase] = letter
      }
    }
  }
}
