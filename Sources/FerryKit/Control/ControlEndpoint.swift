import FerryHome
import NearbyPlatform

/// The client's handle on one command's control socket, which `ControlClient` and `RunningCommands` use to
/// send requests. The command may have exited since the socket was listed, so a missing command is not an
/// error.
struct ControlEndpoint: Sendable {
  typealias Line = ControlLine<ControlReply, ControlRequest>

  /// The socket's file name, which starts with the command's process ID and a hyphen.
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

  /// Connects to the command. Returns nil if the command has exited, and then removes any socket that it left
  /// behind.
  func connect() throws -> Line? {
    do {
      return Line(try LocalSocket(connectingTo: name, in: folder), lineLimit: KitLimits.controlReplyBytes)
    } catch {
      guard error.isConnectionRefused || error.isMissing else { throw error }
      try? folder.remove(name)
      return nil
    }
  }

  /// Sends `request`, and passes each reply to `handle` until the command closes the connection or exits. A
  /// `failure` reply is thrown.
  func perform(_ request: ControlRequest, _ handle: (ControlReply, Line) async throws -> Void) async throws {
    if let line = try connect() { try await Self.perform(request, on: line, handle) }
  }

  /// Sends `request` on a connection that is open already, and passes each reply to `handle`. A `failure`
  /// reply is thrown.
  static func perform(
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
      // The command exited before it had finished replying.
    }
  }

  /// Sends `request` and returns all replies, or no replies if the command has exited. Throws if the command
  /// has not finished within `limit`.
  func ask(_ request: ControlRequest, within limit: Duration = KitLimits.controlTime) async throws
    -> [ControlReply]
  {
    let replies = Locked<[ControlReply]>([])
    let completion: Void? = try await within(limit) {
      try await perform(request) { reply, _ in replies.withLock { $0.append(reply) } }
    }
    guard completion != nil else {
      let process: String = printable(name.prefix { $0 != UInt8(ascii: "-") })
      throw FerryError(.failed, "the Ferry with process ID \(process) does not answer. Is it stopped?")
    }
    return replies.withLock { $0 }
  }

  /// Passes the command's waiting requests to pair to `onChange` after each change, and an empty list at the
  /// end. `revealing` makes this device visible to everyone meanwhile.
  func watchPairing(revealing: Bool, _ onChange: ([PairingRequest]) -> Void) async throws {
    defer { onChange([]) }
    try await perform(.watchPairing(revealing: revealing)) { reply, _ in
      if case .pairingRequests(let requests) = reply { onChange(requests) }
    }
  }

  func pairingRequests() async throws -> [PairingRequest] {
    guard let line = try connect() else { return [] }
    try await line.send(.watchPairing(revealing: false))
    guard case .pairingRequests(let requests)? = try await line.receive() else { return [] }
    return requests
  }

  /// Runs a pairing in the other command, and asks `confirm` about its code. `request` must be
  /// `attendPairing` or `pair`. Returns the paired device.
  func compareCode(_ request: ControlRequest, confirm: @escaping PairingConversation.Confirm) async throws
    -> Device
  {
    var paired: Device?
    // The question runs in its own task while replies are still read, so that a "no" from the other device
    // cancels it.
    let questions = TaskQueue()
    try await questions.stopping {
      try await perform(request) { reply, line in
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
