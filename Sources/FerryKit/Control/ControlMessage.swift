import FerryHome
import FoundationEssentials
import NearbyPlatform

/// What one command asks of another. A connection carries one request, and ends with its last reply.
enum ControlRequest: Sendable, Codable {
  case status
  case follow
  /// The known devices have changed.
  case reload
  case entries(transfer: String)
  /// Without a transfer: every one that it applies to.
  case steer(steering: Steering, transfer: String?)
  case visibility(isVisible: Bool)
  case watchPairing(revealing: Bool)
  /// The reply `code` is followed by the request `confirm`.
  case attendPairing(request: String)
  case confirm(isSame: Bool)
}

enum ControlReply: Sendable, Codable {
  case status(report: StatusReport)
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
  private struct Received: Decodable { let message: Incoming }
  private struct Sent: Encodable {
    let version: Int
    let message: Outgoing
  }

  private static var version: Int { 1 }

  private let socket: LocalSocket
  private let lineLimit: Int
  private let unread: Watched<[UInt8]> = Watched([])

  init(_ socket: LocalSocket, lineLimit: Int) {
    self.socket = socket
    self.lineLimit = lineLimit
  }

  func send(_ message: Outgoing) async throws {
    let line: Data = try JSONEncoder().encode(Sent(version: Self.version, message: message))
    try await socket.write(line + [UInt8(ascii: "\n")])
  }

  /// Nil once the other side has closed.
  func receive() async throws -> Incoming? {
    try await nextLine().map { try Self.message(in: Data($0)) }
  }

  static func message(in line: Data) throws(FerryError) -> Incoming {
    if let version = try? JSONDecoder().decode(Header.self, from: line).version, version != Self.version {
      throw FerryError(
        .failed,
        "two versions of Ferry are running (control protocols \(version) and \(Self.version)). Restart the service."
      )
    }
    guard let received = try? JSONDecoder().decode(Received.self, from: line) else {
      throw FerryError(
        .failed, "a control message was not understood. If Ferry was updated, restart the service.")
    }
    return received.message
  }

  private func nextLine() async throws -> [UInt8]? {
    var bytes: [UInt8] = unread.value
    var searched: Int = 0
    while true {
      if let end = bytes[searched...].firstIndex(of: UInt8(ascii: "\n")) {
        unread.set(Array(bytes[(end + 1)...]))
        return Array(bytes[..<end])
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
