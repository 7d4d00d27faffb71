import FerryHome
import Nearby
import NearbyPlatform
import NearbyPlatformInternet

/// One message of the mailbox server. Which members it has depends on `type`.
struct MailboxReply: Decodable, Sendable {
  /// What the server says when a connection opens.
  struct Welcome: Decodable {
    private enum CodingKeys: String, CodingKey {
      case motd, error
      case yourAddress = "your-address"
    }

    struct Origin: Decodable { let ipv4: String? }

    /// The message of the day.
    let motd: String?
    let error: String?
    let yourAddress: Origin?
  }

  let type: String
  let welcome: Welcome?
  let nameplate: String?
  let mailbox: String?
  let error: String?
  let side: String?
  let phase: String?
  let body: String?

  var letter: Letter? {
    guard type == "message", let side, let phase, let bytes = body.flatMap([UInt8].init(hexadecimal:)) else {
      return nil
    }
    return Letter(side: side, phase: phase, body: bytes)
  }
}

/// A message that one side has added to a mailbox. The server passes it to every side, its author included.
struct Letter: Sendable {
  let side: String
  let phase: String
  let body: [UInt8]
}

/// One connection to the mailbox server, for one mailbox. `Wormhole` and `Meeting` make a new one after each
/// loss. Any task may send, and one task at a time may call the methods that wait for a reply.
///
/// A lost connection throws `.connectionLost`, and the server's refusal throws a `FerryError`.
struct MailboxConnection: Sendable {
  /// The protocol of the `wormhole` command. Only clients with the same ID share nameplates.
  static let appID: String = "lothar.com/wormhole/text-or-file-xfer"

  private let socket: WebSocket
  private let server: Server
  /// The address from which the server sees this device connect, if the server is new enough to say.
  private(set) var outsideAddress: String?
  /// The server's message of the day, ready to show.
  private(set) var news: String?

  /// Connects as `side`. Throws `.unreachable` if no mailbox server answers.
  init(to url: MailboxURL, as side: String, messageLimit: Int) async throws {
    server = Server(role: "the mailbox server", setting: "mailbox-server", address: url.address)
    let connected: Socket = try await server.connect()
    do {
      let opened: WebSocket? = try await within(WormholeLimits.replyTime) {
        try await WebSocket(
          on: connected, authority: url.address.description, path: url.path,
          tlsHost: url.isSecure ? url.address.host : nil, messageLimit: messageLimit)
      }
      guard let opened else { throw server.unreachable("no answer", isSilent: true) }
      socket = opened
    } catch  where error is WebSocket.Failure || error is SystemError {
      throw server.unreachable("\(error)")
    }
    let welcome: MailboxReply.Welcome? = try await reply("welcome").welcome
    if let error = welcome?.error { throw refusal(error) }
    outsideAddress = welcome?.yourAddress?.ipv4
    news = welcome?.motd.map { "The mailbox server says: \(quoted($0))" }
    try await send(["type": "bind", "appid": Self.appID, "side": side])
  }

  /// Returns a nameplate that nobody uses.
  func allocate() async throws -> String {
    try await send(["type": "allocate"])
    guard let nameplate = try await reply("allocated").nameplate, WormholeCode.isNameplate(nameplate) else {
      throw malformed
    }
    return nameplate
  }

  /// Returns the mailbox that `nameplate` stands for.
  func claim(_ nameplate: String) async throws -> String {
    try await send(["type": "claim", "nameplate": nameplate])
    guard let mailbox = try await reply("claimed").mailbox else { throw malformed }
    return mailbox
  }

  /// Subscribes to `mailbox`, and passes the letters that it holds already to `take`.
  func open(_ mailbox: String, take: (Letter) -> Void) async throws {
    try await send(["type": "open", "mailbox": mailbox])
    // The server answers in order, so the pong marks the end of the old letters.
    try await ping()
    _ = try await reply("pong", take: take)
  }

  func add(_ body: [UInt8], phase: String) async throws {
    try await send(["type": "add", "phase": phase, "body": hexadecimal(body)])
  }

  func release(_ nameplate: String) async throws {
    try await send(["type": "release", "nameplate": nameplate])
  }

  /// Leaves the mailbox, which the server deletes once both sides have. `mood` is for its statistics.
  func close(mood: String) async throws { try await send(["type": "close", "mood": mood]) }

  /// Passes each new letter to `take`, until the server has confirmed `close`.
  func readLetters(_ take: (Letter) -> Void) async throws {
    while true {
      if try await !hasMessage(within: WormholeLimits.quietTime) { try await ping() }
      let reply: MailboxReply = try await next()
      if reply.type == "closed" { return }
      reply.letter.map(take)
    }
  }

  private func ping() async throws { try await send(["type": "ping", "ping": 0]) }

  private func send(_ request: JSONObject) async throws {
    try await translatingLoss { try await socket.send(request.bytes) }
  }

  private func reply(_ type: String, take: (Letter) -> Void = { _ in }) async throws -> MailboxReply {
    while true {
      let reply: MailboxReply = try await next()
      if reply.type == type { return reply }
      reply.letter.map(take)
    }
  }

  private func next() async throws -> MailboxReply {
    guard try await hasMessage(within: WormholeLimits.replyTime) else { throw lost("it stopped answering") }
    guard let reply: MailboxReply = socket.takeMessage().flatMap(decoded) else { throw malformed }
    guard reply.type == "error" else { return reply }
    throw reply.error == "crowded" ? Wormhole.usedCode : refusal(reply.error ?? "")
  }

  private func hasMessage(within time: Duration) async throws -> Bool {
    try await translatingLoss { try await within(time, socket.waitForMessage) != nil }
  }

  private func translatingLoss<Result>(_ body: () async throws -> Result) async throws -> Result {
    do {
      return try await body()
    } catch  where !(error is CancellationError) {
      throw lost("\(error)")
    }
  }

  private func lost(_ cause: String) -> NearbyError {
    NearbyError(.connectionLost, "lost the mailbox server \(server.address): \(cause).")
  }

  private func refusal(_ words: String) -> FerryError {
    FerryError(.failed, "the mailbox server \(server.address) refuses: \(quoted(words))")
  }

  private var malformed: FerryError {
    FerryError(.failed, "\(server.address) does not answer as a mailbox server does. Check --mailbox-server.")
  }
}
