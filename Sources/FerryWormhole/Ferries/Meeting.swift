import FerryHome
import FerryKit
import Nearby
import NearbyPlatform
import NearbyPlatformInternet

/// What one Ferry posts for another in their mailbox, encrypted.
struct MeetingNote: Decodable, Sendable {
  enum Kind: String, Decodable {
    /// Its author has opened the mailbox, and answers calls.
    case here
    case call, answer
    /// Its author has called for the last time.
    case gone
  }

  let kind: Kind
  /// The caller's random name for a call, which the answer repeats.
  let call: String?
  /// The answerer's random name for its answer. Two commands of one home may answer the same call.
  let answer: String?
  let transit: TransitHints?
}

/// The mailbox in which two Ferries that share a secret arrange connections, as often as they need one. The
/// secret comes from pairing or from a code, and the server sees only values that derive from it.
///
/// `WormholeMedium` owns it and keeps `run` going. Old notes are never acted on: a caller posts its call again
/// when the other Ferry says that it is here. Nobody closes the mailbox, because that would cut off the other
/// commands that have it open. The server deletes it once it is deserted.
final class Meeting: Sendable {
  /// Who meets whom.
  struct Plan: Equatable, Sendable {
    let device: DeviceID
    let secret: [UInt8]
    /// Whether the two move to a new mailbox each day, so that old notes do not pile up.
    let isLasting: Bool
    let answersCalls: Bool
  }

  private struct State {
    var connection: MailboxConnection?
    /// Why there is no connection, once a try has failed.
    var failure: (any Error)?
    /// A number that grows whenever a call that was posted earlier may have been missed.
    var round: Int = 0
    /// Before this time no call is posted, because the other Ferry is known to be away.
    var absentUntil: ContinuousClock.Instant?
    /// This side's open calls, each with its answer once that has come.
    var calls: [String: MeetingNote?] = [:]
    /// The other side's calls that are being answered.
    var answering: Set<String> = []
    var lastRoute: String?
    var lastNews: String?
  }

  /// Whether the other Ferry has said that it is gone.
  let hasLeft = Watched(false)
  private let plan: Plan
  private let name: String
  private let service: Service
  private let adopt: @Sendable (Descriptor) -> Void
  private let sodium: Sodium
  private let side: String
  private let sendingKey: [UInt8]
  private let receivingKey: [UInt8]
  private let state = Watched<State>(State())
  private let answers = TaskQueue(
    width: WormholeLimits.concurrentCalls, depth: WormholeLimits.concurrentCalls)

  /// `name` is what the other device calls itself. `adopt` takes the connection of each call that it makes.
  init(_ plan: Plan, with name: String, in service: Service, adopt: @escaping @Sendable (Descriptor) -> Void)
    throws
  {
    self.plan = plan
    self.name = name
    self.service = service
    self.adopt = adopt
    sodium = try Sodium.shared
    side = "ferry side \(service.home.id)"
    sendingKey = try derive(plan.secret, "ferry notes from \(service.home.id)")
    receivingKey = try derive(plan.secret, "ferry notes from \(plan.device.text)")
  }

  private var device: Device { service.home.store.device(plan.device, calling: name) }

  // MARK: Staying in the mailbox

  /// Keeps the mailbox open until the task is cancelled. A change of network ends any wait, and replaces the
  /// connection, which may have died unnoticed.
  @Sendable func run() async {
    await answers.stopping {
      while !Task.isCancelled {
        let changes: AsyncStream<Void> = service.node.networkChanges
        let before: [NetworkInterface] = NetworkInterface.usable(among: [])
        try? await race(stayConnected) {
          for await _ in changes where NetworkInterface.usable(among: []) != before { break }
        }
        // Changes come in bursts.
        try? await Task.sleep(for: WormholeLimits.addressStagger)
      }
    }
  }

  @Sendable private func stayConnected() async throws {
    var policy = RetryPolicy()
    while true {
      let began: ContinuousClock.Instant = .now
      do {
        try await serveConnection()
      } catch {
        try Task.checkCancellation()
        // Only a connection that lasted resets the backoff.
        if .now - began > WormholeLimits.quietTime { policy = RetryPolicy() }
        let isNew: Bool = state.update { exchange(&$0.failure, with: error) == nil }
        if isNew { service.report(.warning("\(device.label) is out of reach for now: \(error)")) }
        try await Task.sleep(for: policy.nextBackoff() * (plan.isLasting ? WormholeLimits.backoffFactor : 1))
      }
    }
  }

  /// Serves one connection, and returns when it is time for the next day's mailbox.
  private func serveConnection() async throws {
    let now: Int64 = FileTime.now.seconds
    let day: Int64 = plan.isLasting ? now / WormholeLimits.mailboxSeconds : 0
    func token(_ purpose: String) throws -> String {
      hexadecimal(try derive(plan.secret, "\(purpose) \(day)").prefix(10))
    }
    // A third side would lock everyone out, so all commands of a device use the same one.
    let connection = try await MailboxConnection(
      to: service.home.settings.mailboxServer, as: try token(side), messageLimit: WormholeLimits.noteBytes)
    try await connection.open(try token("ferry mailbox")) { _ in }
    let hasNews: Bool = state.update { state in
      state.connection = connection
      state.failure = nil
      state.absentUntil = nil
      state.round += 1
      return exchange(&state.lastNews, with: connection.news) != connection.news
    }
    defer { state.update { $0.connection = nil } }
    // The mailbox of the code has shown the news already.
    if hasNews, plan.isLasting, let news = connection.news { service.report(.notice(news)) }
    service.report(.detail("waiting for \(device.label) at the mailbox server"))
    if plan.answersCalls { try await post(.here, [:], on: connection) }
    try await within(plan.isLasting ? .seconds((day + 1) * WormholeLimits.mailboxSeconds - now) : nil) {
      try await connection.readLetters { self.take($0, from: connection) }
      throw NearbyError(.connectionLost, "the mailbox server closed the mailbox.")
    }
  }

  private func post(_ kind: MeetingNote.Kind, _ rest: JSONObject, on connection: MailboxConnection)
    async throws
  {
    let note: JSONObject = ["kind": kind.rawValue] + rest
    // A cancelled dial must not leave half a message on the connection, which other calls share.
    let posting = Task { try await connection.add(sodium.seal(note.bytes, key: sendingKey), phase: "note") }
    try await posting.value
  }

  private func take(_ letter: Letter, from connection: MailboxConnection) {
    guard let note: MeetingNote = sodium.open(letter.body, key: receivingKey).flatMap(decoded) else { return }
    switch note.kind {
    case .here:
      state.update { state in
        state.absentUntil = nil
        state.round += 1
      }
      service.directory.noteActivity(of: device)
    case .gone:
      hasLeft.set(true)
    case .answer:
      state.update { state in
        state.absentUntil = nil
        if let call = note.call, case .some(nil) = state.calls[call] { state.calls[call] = note }
      }
    case .call:
      guard plan.answersCalls, let call = note.call, let theirs = note.transit,
        state.update({ $0.answering.insert(call).inserted })
      else { return }
      let isQueued: Bool = answers.add { [self] in
        do {
          try await answer(call, from: theirs, on: connection)
        } catch {
          service.report(.detail("a call from \(device.label) came to nothing: \(error)"))
        }
        state.update { _ = $0.answering.remove(call) }
      }
      if !isQueued { state.update { _ = $0.answering.remove(call) } }
    }
  }

  /// Tells the other Ferry that no further call will come, even if the task is cancelled.
  func sayGoodbye() async {
    if let connection = state.value.connection { try? await post(.gone, [:], on: connection) }
  }

  // MARK: Calling and answering

  /// Returns a new connection to the other Ferry. Throws `.unreachable` if it does not answer.
  func call() async throws -> Descriptor {
    let call: String = hexadecimal(sodium.randomBytes(16))
    state.update { $0.calls[call] = .some(nil) }
    defer { state.update { _ = $0.calls.removeValue(forKey: call) } }
    let offered = Locked<Transit?>(nil)
    let reply: MeetingNote? = try await within(WormholeLimits.answerTime) { [self] in
      try await alongside {
        try await self.keepPosting(call, offering: offered)
      } do: {
        try await state.first { $0.calls[call] ?? nil }
      }
    }
    let transit: Transit? = offered.withLock { $0 }
    guard let transit, let answer = reply?.answer, let theirs = reply?.transit else {
      if transit != nil { state.update { $0.absentUntil = .now + WormholeLimits.absenceTime } }
      throw state.value.failure ?? absence
    }
    return try await connect(transit, to: theirs, call: call, answer: answer, as: .sender)
  }

  private var absence: NearbyError {
    let remedy: String =
      plan.isLasting ? "; it needs `ferry run`, --anywhere for this device, and the same server" : ""
    return NearbyError(.unreachable, "it does not answer at the mailbox server\(remedy)")
  }

  /// Posts the call once in each round, until the task is cancelled.
  private func keepPosting(_ call: String, offering offered: Locked<Transit?>) async throws {
    var posted: Int = 0
    while true {
      let (connection, round): (MailboxConnection, Int) = try await state.first { state in
        guard state.round != posted, state.absentUntil.map({ $0 <= .now }) ?? true else { return nil }
        return state.connection.map { ($0, state.round) }
      }
      posted = round
      let transit: Transit = try offered.withLock { offered in
        let transit: Transit =
          try offered ?? Transit(settings: service.home.settings, outsideAddress: connection.outsideAddress)
        offered = transit
        return transit
      }
      // A lost connection starts a new round.
      try? await post(.call, ["call": call, "transit": transit.hints.json], on: connection)
    }
  }

  private func answer(_ call: String, from theirs: TransitHints, on connection: MailboxConnection)
    async throws
  {
    let answer: String = hexadecimal(sodium.randomBytes(16))
    let transit = try Transit(settings: service.home.settings, outsideAddress: connection.outsideAddress)
    try await post(.answer, ["call": call, "answer": answer, "transit": transit.hints.json], on: connection)
    adopt(try await connect(transit, to: theirs, call: call, answer: answer, as: .receiver))
  }

  private func connect(
    _ transit: Transit, to theirs: TransitHints, call: String, answer: String, as role: Transit.Role
  )
    async throws -> Descriptor
  {
    let names: [UInt8] = sha256(Array("\(call) \(answer)".utf8))
    let key: [UInt8] = try derive(plan.secret, "ferry transit \(hexadecimal(names))")
    let stream: Transit.Stream = try await transit.connect(to: theirs, key: key, as: role)
    service.noteRoute(stream.route, to: plan.device)
    let message: String = "Connected to \(device.label) \(stream.route)."
    let isNew: Bool = state.update { exchange(&$0.lastRoute, with: stream.route) != stream.route }
    service.report(isNew ? .notice(message) : .detail(message))
    return stream.socket.descriptor
  }
}
