import NearbyPlatform
import NearbyPlatformInternet

/// The first lines on each connection of a `Transit`, by which the two sides prove the key and settle on one
/// connection. All of the transit's connections share one handshake. It reads no byte beyond those lines.
final class TransitHandshake: Sendable {
  private let role: Transit.Role
  private let ownLine: String
  private let theirLine: String
  private let relayLine: String
  private let hasChosen = Locked(false)

  init(key: [UInt8], role: Transit.Role) throws {
    func line(of role: Transit.Role) throws -> String {
      "transit \(role.rawValue) \(hexadecimal(try derive(key, "transit_\(role.rawValue)"))) ready\n\n"
    }
    self.role = role
    ownLine = try line(of: role)
    theirLine = try line(of: role.opposite)
    let token: String = hexadecimal(try derive(key, "transit_relay_token"))
    relayLine = "please relay \(token) for side \(hexadecimal(try Sodium.shared.randomBytes(8)))\n"
  }

  /// Waits until the relay has joined `socket` to the other side's. Returns false if the relay refuses.
  func meet(atRelay socket: Socket) async throws -> Bool {
    try await say(relayLine, on: socket)
    return try await hears("ok\n", on: socket)
  }

  /// Returns whether `socket` leads to the other side, and is the connection that the sender has chosen.
  func run(on socket: Socket) async throws -> Bool {
    try await say(ownLine, on: socket)
    guard try await hears(theirLine, on: socket) else { return false }
    guard role == .sender else { return try await hears("go\n", on: socket) }
    let isFirst: Bool = hasChosen.withLock { !exchange(&$0, with: true) }
    try await say(isFirst ? "go\n" : "nevermind\n", on: socket)
    return isFirst
  }

  private func say(_ line: String, on socket: Socket) async throws {
    try await socket.write(Buffer(copying: line.utf8))
  }

  private func hears(_ line: String, on socket: Socket) async throws -> Bool {
    let buffer = Buffer(capacity: line.utf8.count)
    guard try await socket.fill(buffer) else { return false }
    // Comparing digests takes the same time however much of a guessed line is right.
    return buffer.withBytes(sha256(of:)) == sha256(Array(line.utf8))
  }
}
