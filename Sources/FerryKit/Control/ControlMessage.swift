import FerryHome
import FoundationEssentials
import NearbyPlatform

/// What one command asks of another. A connection carries one request, and ends with its last reply.
///
/// An optional value is a later addition, which the first release neither sends nor reads.
enum ControlRequest: Sendable, Codable {
  case status(listingAll: Bool?)
  case follow(withQueues: Bool?)

  /// The known devices or the queued sends have changed.
  case reload
  case entries(transfer: String)
  /// The first release's form. Without a transfer: every one that it applies to.
  case steer(steering: Steering, transfer: String?)
  /// Only for a command whose status has `queues`.
  case steerQueue(action: SteeringAction, selection: QueueSelection)
  case visibility(isVisible: Bool)
  case watchPairing(revealing: Bool)
  /// The reply `code` is followed by the request `confirm`.
  case attendPairing(request: String)
  case confirm(isSame: Bool)
}

enum ControlReply: Sendable, Codable {
  case status(report: StatusReport)
  /// Follows `status`, if all was asked for.
  case backlog(page: [BacklogItem])
  case event(event: Event)
  case entries(page: [OfferedEntry])
  case pairingRequests(requests: [PairingRequest])
  case code(code: String)
  case paired(device: Device)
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

  private static var version: Int { 1 }

  private let socket: LocalSocket
  private let lineLimit: Int
  private let unread: Watched<ArraySlice<UInt8>> = Watched([])

  init(_ socket: LocalSocket, lineLimit: Int) {
    self.socket = socket
    self.lineLimit = lineLimit
  }

  func send(_ message: Outgoing) async throws { try await send(each: [message]) }

  func send(each messages: some Sequence<Outgoing>) async throws {
    var lines: [UInt8] = []
    for message in messages {
      lines += try JSONEncoder().encode(Sent(version: Self.version, message: message))
      lines.append(UInt8(ascii: "\n"))
    }
    try await socket.write(lines)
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
