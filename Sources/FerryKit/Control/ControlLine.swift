import FerryHome
import FoundationEssentials
import NearbyPlatform

/// One end of a control connection, which `ControlServer` and `ControlEndpoint` use to exchange messages.
/// Each message is one line of JSON that includes the protocol's version. Only one task may receive at a
/// time.
final class ControlLine<Incoming: Decodable & Sendable, Outgoing: Encodable>: Sendable {
  /// The version alone, which can be decoded even if the message is from another version.
  private struct Header: Decodable { let version: Int }
  private struct Received: Decodable {
    let version: Int?
    let message: Incoming
  }
  private struct Sent: Encodable {
    let version: Int
    let message: Outgoing
  }

  private static var version: Int { 2 }

  private let socket: LocalSocket
  /// The most bytes that an incoming message may have.
  private let lineLimit: Int
  /// Bytes that were read from the socket but not yet consumed.
  private let unread = Watched<ArraySlice<UInt8>>([])

  init(_ socket: LocalSocket, lineLimit: Int) {
    self.socket = socket
    self.lineLimit = lineLimit
  }

  func send(_ message: Outgoing) async throws { try await send(each: [message]) }

  func send(each messages: some Sequence<Outgoing>) async throws {
    var lines: [UInt8] = []
    for message in messages { lines += try Self.encoded(message) }
    try await socket.write(lines)
  }

  func send(_ message: Outgoing, followedBy bytes: Data) async throws {
    try await socket.write(try Self.encoded(message) + bytes)
  }

  /// Reads the `count` raw bytes that follow a message. Returns nil if the other end closes the connection
  /// first.
  func receive(bytes count: Int) async throws -> ArraySlice<UInt8>? {
    guard (0...lineLimit).contains(count) else {
      throw FerryError(.failed, "a control message has a wrong length.")
    }
    var bytes: ArraySlice<UInt8> = unread.value
    while bytes.count < count {
      let more: [UInt8] = try await socket.read()
      if more.isEmpty { return nil }
      bytes += more
    }
    unread.set(ArraySlice(Array(bytes.dropFirst(count))))
    return bytes.prefix(count)
  }

  static func encoded(_ message: Outgoing) throws -> [UInt8] {
    Array(try JSONEncoder().encode(Sent(version: version, message: message))) + [UInt8(ascii: "\n")]
  }

  /// Returns the next message, or nil once the other end has closed the connection.
  func receive() async throws -> Incoming? {
    try await nextLine().map { try Self.message(in: Data($0)) }
  }

  static func message(in line: Data) throws(FerryError) -> Incoming {
    let received: Received? = try? JSONDecoder().decode(Received.self, from: line)
    if let version = received?.version ?? (try? JSONDecoder().decode(Header.self, from: line).version),
      version != Self.version
    {
      throw FerryError(
        .failed,
        "two versions of Ferry are running (control protocols \(version) and \(Self.version)). Restart the service."
      )
    }
    guard let received else {
      throw FerryError(
        .failed, "a control message was not understood. If Ferry was updated, restart the service.")
    }
    return received.message
  }

  private func nextLine() async throws -> ArraySlice<UInt8>? {
    var bytes: ArraySlice<UInt8> = unread.value
    var searched: Int = 0
    while true {
      if let end = bytes.dropFirst(searched).firstIndex(of: UInt8(ascii: "\n")) {
        unread.set(bytes[(end + 1)...])
        return bytes[..<end]
      }
      guard bytes.count <= lineLimit else {
        throw FerryError(.failed, "a control message is longer than \(formattedSize(Int64(lineLimit))).")
      }
      searched = bytes.count
      bytes += try await socket.read()
      if bytes.count == searched { return nil }
    }
  }
}
