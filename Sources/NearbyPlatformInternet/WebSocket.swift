import CNearbyOpenSSL
import FoundationEssentials
import NearbyPlatform

/// A client's WebSocket (RFC 6455) on a connected socket, which closes when this object is released.
///
/// Any task may send, and one task at a time may receive. A cancelled `send` leaves the WebSocket unusable,
/// but a cancelled `waitForMessage` loses nothing.
package final class WebSocket: Sendable {
  /// Why the WebSocket did not open or has ended, as a clause about the server.
  package struct Failure: Error, CustomStringConvertible {
    package let description: String

    init(_ description: String) { self.description = description }
  }

  private struct State {
    let frames: WebSocketFrames
    let tls: ServerTLS?
    /// The server's answer to the opening request so far, or nil once it is complete.
    var answer: [UInt8]? = []
    var isClosed: Bool = false
  }

  private static let readBytes: Int = 16 << 10
  private static let answerLimit: Int = 16 << 10
  private static let endOfAnswer: [UInt8] = Array("\r\n\r\n".utf8)
  /// The constant with which a server proves that it has understood the opening request.
  private static let proofSuffix: String = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

  private let socket: Socket
  private let state: Locked<State>
  private let key: String = Data((0..<16).map { _ in UInt8.random(in: .min ... .max) }).base64EncodedString()
  private let writing = TaskLock()

  /// Opens the WebSocket at `path` of the server `authority`, which is `HOST` or `HOST:PORT`. Neither may
  /// contain a space or a control character. With `tlsHost`, the server must show a certificate for that name.
  package init(on socket: Socket, authority: String, path: String, tlsHost: String?, messageLimit: Int)
    async throws
  {
    self.socket = socket
    state = Locked(
      State(frames: try WebSocketFrames(messageLimit: messageLimit), tls: try tlsHost.map(ServerTLS.init)))
    // wslay leaves the opening request to its caller.
    let request: [String] = [
      "GET \(path) HTTP/1.1", "Host: \(authority)", "Upgrade: websocket", "Connection: Upgrade",
      "Sec-WebSocket-Key: \(key)", "Sec-WebSocket-Version: 13", "", "",
    ]
    state.withLock { $0.frames.output = Array(request.joined(separator: "\r\n").utf8) }
    while state.withLock({ $0.answer != nil }) { try await exchangeBytes() }
  }

  package func send(_ text: [UInt8]) async throws {
    guard state.withLock({ $0.frames.send(text) }) else { throw Failure("it closed the connection") }
    try await flush()
  }

  /// Returns once `takeMessage` has a message. Throws when the WebSocket has ended.
  @Sendable package func waitForMessage() async throws {
    while state.withLock({ $0.frames.messages.isEmpty }) { try await exchangeBytes() }
  }

  package func takeMessage() -> [UInt8]? {
    state.withLock { $0.frames.messages.isEmpty ? nil : $0.frames.messages.removeFirst() }
  }

  /// Writes what is due, such as the answer to a ping, and then reads once.
  private func exchangeBytes() async throws {
    try await flush()
    let buffer = Buffer(capacity: Self.readBytes)
    guard !state.withLock({ $0.isClosed }), try await socket.read(into: buffer) > 0 else {
      throw Failure("it closed the connection")
    }
    try state.withLock { state in
      var bytes: [UInt8] = buffer.withBytes { Array($0) }
      bytes = try state.tls?.decrypt(bytes) ?? bytes
      if let answer = state.answer.map({ $0 + bytes }) {
        guard let end = answer.firstRange(of: Self.endOfAnswer) else {
          guard answer.count < Self.answerLimit else { throw Failure("it is not a WebSocket server") }
          state.answer = answer
          return
        }
        try check(answer: String(decoding: answer[..<end.lowerBound], as: UTF8.self))
        state.answer = nil
        bytes = Array(answer[end.upperBound...])
      }
      state.isClosed = !state.frames.receive(bytes)
    }
  }

  private func flush() async throws {
    try await writing.holding {
      let output: [UInt8] = try state.withLock { state in
        let plain: [UInt8] = exchange(&state.frames.output, with: [])
        return try state.tls?.encrypt(plain) ?? plain
      }
      guard !output.isEmpty else { return }
      // The bytes may be another task's, so they go at once even if this task has been cancelled.
      let count: Int = try socket.send(Buffer(copying: output), from: 0)
      try await socket.write(Buffer(copying: output[count...]))
    }
  }

  private func check(answer: String) throws(Failure) {
    let challenge: [UInt8] = Array((key + Self.proofSuffix).utf8)
    var digest = [UInt8](repeating: 0, count: Int(SHA_DIGEST_LENGTH))
    SHA1(challenge, challenge.count, &digest)
    let words: [Substring] = answer.split { $0.isWhitespace || $0 == ":" }
    guard words.dropFirst().first == "101", words.contains(Data(digest).base64EncodedString()[...]) else {
      let status: Substring = answer.prefix { !$0.isNewline }.prefix(60)
      throw Failure("it answered \"\(printable(status.utf8))\", and not as a WebSocket server")
    }
  }
}
