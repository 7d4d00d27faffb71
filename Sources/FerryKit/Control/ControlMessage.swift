import FerryHome
import FoundationEssentials
import NearbyPlatform

/// What one command asks of another. A connection carries one request, and ends with its last reply.
enum ControlRequest: Sendable, Codable {
  case status(listingAll: Bool)
  case follow

  /// The known devices, the visibility or the queued sends have changed.
  case reload
  /// A service answers with `reloaded`, and any other command with nothing.
  case reloadSettings
  case entries(transfer: String)
  case steer(action: SteeringAction, selection: QueueSelection)
  /// A person attends, until the connection is closed.
  case attend
  case declinePairing(device: DeviceID)
  case watchPairing(revealing: Bool)
  /// The reply `code` is followed by the request `confirm`.
  case attendPairing(request: String)
  case confirm(isSame: Bool)
  /// Asks for the next stream that arrives. Each reply `bytes` is followed by the request `written`.
  case takeStream
  case written
  /// Asks that device, and goes on as `attendPairing` does.
  case pair(device: Device)
  /// The replies are `overview` and `notice`, until the connection is closed.
  case overview
  /// Answered at once. The outcome is an event.
  case send(handover: Handover, device: Device)
  case page(request: PageRequest)
}

enum ControlReply: Sendable, Codable {
  case status(report: StatusReport)
  /// Follows `status`, if all was asked for.
  case backlog(page: [BacklogItem])
  case event(event: Event)
  case entries(page: [OfferedEntry])
  case pairingRequests(requests: [PairingRequest])
  case code(code: String)
  /// That many bytes follow the line.
  case bytes(count: Int)
  case paired(device: Device)
  case reloaded(report: ReloadReport)
  case overview(overview: Overview)
  case notice(notice: Notice)
  case visitors(sightings: [Sighting])
  case steered(transfers: [Steered])
  /// The names of what the request acted on.
  case done(names: [String])
  case failure(error: FerryError)
}

/// One end of a control connection: a JSON object a line, each stating the protocol's version.
final class ControlLine<Incoming: Decodable & Sendable, Outgoing: Encodable>: Sendable {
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
  private let lineLimit: Int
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

  /// The bytes that follow a line. Nil if the other side closes first.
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

  /// Nil once the other side has closed.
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
