import FerryHome
import NearbyPlatform

/// Another command's control socket, from the asking side. The command may have gone since it was listed.
struct ControlEndpoint: Sendable {
  typealias Line = ControlLine<ControlReply, ControlRequest>

  let name: [UInt8]
  private let folder: Directory

  static func all(in home: Home) async throws -> [ControlEndpoint] {
    try await onBlockingThreads {
      do {
        return try all(in: try Directory(at: home.controlFolder))
      } catch let error as SystemError where error.isMissing {
        return []
      }
    }
  }

  static func all(in folder: Directory) throws -> [ControlEndpoint] {
    try folder.names().filter { $0.reversed().starts(with: ControlSocket.suffix.reversed()) }
      .map { ControlEndpoint(name: $0, folder: folder) }
  }

  /// Nil if the command has gone. A socket that it left behind is removed.
  func connect() throws -> Line? {
    do {
      return Line(try LocalSocket(connectingTo: name, in: folder), lineLimit: KitLimits.controlReplyBytes)
    } catch {
      guard error.isConnectionRefused || error.isMissing else { throw error }
      try? folder.remove(name)
      return nil
    }
  }

  /// Passes each reply to `handle` until the command closes the connection or goes.
  func converse(_ request: ControlRequest, _ handle: (ControlReply, Line) async throws -> Void) async throws {
    if let line = try connect() { try await Self.converse(request, on: line, handle) }
  }

  static func converse(
    _ request: ControlRequest, on line: Line, _ handle: (ControlReply, Line) async throws -> Void
  )
    async throws
  {
    do {
      try await line.send(request)
      while let reply = try await line.receive() {
        if case .failure(let error) = reply { throw error }
        try await handle(reply, line)
      }
    } catch is SystemError {
      // The command ended between our connecting and its answer.
    }
  }

  /// The replies to a request that ends by itself. None if the command has gone.
  func ask(_ request: ControlRequest, within limit: Duration = KitLimits.controlTime) async throws
    -> [ControlReply]
  {
    let replies = Locked<[ControlReply]>([])
    guard
      try await within(
        limit, { try await converse(request) { reply, _ in replies.withLock { $0.append(reply) } } }) != nil
    else {
      let process: String = printable(name.prefix { $0 != UInt8(ascii: "-") })
      throw FerryError(.failed, "the Ferry with process ID \(process) does not answer. Is it stopped?")
    }
    return replies.withLock { $0 }
  }

  func watchPairing(revealing: Bool, _ tell: ([PairingRequest]) -> Void) async throws {
    defer { tell([]) }
    try await converse(.watchPairing(revealing: revealing)) { reply, _ in
      if case .pairingRequests(let requests) = reply { tell(requests) }
    }
  }

  func pairingRequests() async throws -> [PairingRequest] {
    guard let line = try connect() else { return [] }
    try await line.send(.watchPairing(revealing: false))
    guard case .pairingRequests(let requests)? = try await line.receive() else { return [] }
    return requests
  }

  /// `request` is `attendPairing` or `pair`.
  func compareCode(_ request: ControlRequest, confirm: @escaping PairingConversation.Confirm) async throws
    -> Device
  {
    var paired: Device?
    // The question stays open beside the connection, so that a "no" from the other side ends it.
    let questions = TaskQueue()
    try await questions.stopping {
      try await converse(request) { reply, line in
        if case .paired(let device) = reply { paired = device }
        guard case .code(let code) = reply else { return }
        questions.add { try? await line.send(.confirm(isSame: await confirm(code))) }
      }
    }
    guard let paired else {
      throw FerryError(.failed, "the running Ferry stopped before the pairing was done.")
    }
    return paired
  }
}
